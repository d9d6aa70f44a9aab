"""The `simicl` command. Each subcommand imports its library late, so that help is instant."""
