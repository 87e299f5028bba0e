"""GET /docs. Swagger UI would come from a CDN, and show a blank page where there is none."""

import json
from html import escape
from typing import Any

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>online-sgd API</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<style>body{font:16px/1.5 system-ui;max-width:46rem;margin:2rem auto;padding:0 1rem}
h2{font:600 1.1rem monospace;margin-top:2rem}pre{background:#8882;padding:.7rem;white-space:pre-wrap}</style>
<h1>online-sgd API</h1><p>For tools and clients: <a href="openapi.json">openapi.json</a>.</p>"""


def render(document: dict[str, Any]) -> str:
    parts = [_HEAD]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parts.append(f"<h2>{method.upper()} {escape(path)}</h2><p>{escape(operation['description'])}</p>")
            if body := operation.get("requestBody"):
                parts.append(
                    f"<pre>{escape(json.dumps(body['content']['application/json']['example']))}</pre>"
                )
            replies = sorted(operation["responses"].items())
            items = "".join(f"<li><b>{code}</b> {escape(reply['description'])}" for code, reply in replies)
            parts.append(f"<ul>{items}</ul>")
    return "\n".join(parts)
