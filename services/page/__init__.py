"""The live page: static files, whose scripts read /metrics and /model as any other client does."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response

_FILES = {
    "/": ("index.html", "text/html"),
    "/page/icon.svg": ("icon.svg", "image/svg+xml"),
    "/page/style.css": ("style.css", "text/css"),
    **{
        f"/page/{name}.js": (f"{name}.js", "text/javascript") for name in ("main", "chart", "metrics", "view")
    },
}
# They hold no data, so they are served without the token, which the page then asks for.
PATHS = frozenset(_FILES)

_HEADERS = {
    # Trusted Types, with no policy, make the browser refuse any string that a script would turn into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _serve(request: Request) -> Response:
    name, media_type = _FILES[request.scope["path"]]
    return Response(files(__name__).joinpath(name).read_bytes(), headers=_HEADERS, media_type=media_type)


router = APIRouter(include_in_schema=False)
for _path in _FILES:
    router.add_api_route(_path, _serve)
