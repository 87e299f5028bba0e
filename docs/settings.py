"""Write the settings reference from the fields themselves: `python docs/settings.py > docs/settings.md`."""

from online_sgd.services import flags
from online_sgd.services.settings import COMMANDS

print("# Settings\n")
print(flags.EPILOG.replace("--log-format", "`--log-format`").replace("--config", "`--config`"))
print("The settings of records, members and the model are also keywords of `Model` in Python.\n")
print("| Command | Does |\n| --- | --- |")
groups: dict[str, dict[tuple[str, str], list[str]]] = {}
for command, options in COMMANDS.items():
    print(f"| `{command}` | {options.__doc__} |")
    for group, key, field in flags.settings_of(options):
        name = key.upper() if key == options.positional else flags.flag(key)
        meaning = flags.argument(field)["help"].replace("%%", "%").replace("|", "\\|")
        groups.setdefault(group, {}).setdefault((name, meaning), []).append(command)
for group, rows in groups.items():
    print(f"\n## {group.capitalize()}\n")
    users = {", ".join(f"`{command}`" for command in commands) for commands in rows.values()}
    print(f"For {' and '.join(sorted(users))}.\n\n| Setting | Meaning |\n| --- | --- |")
    for name, meaning in rows:
        print(f"| `{name}` | {meaning} |")
