"""One module per command, each with `main(options)`. Their options are in `settings.COMMANDS`."""
