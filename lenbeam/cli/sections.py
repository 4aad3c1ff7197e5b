"""Help in sections, in the order in which people need them."""

from collections.abc import Mapping
from typing import Any

import click

Sections = Mapping[str, str]  # Under each title, names with spaces between them.
REST = "Other options"


class OptionWithoutRange(click.Option):
    """Its help leaves out the bounds, such as 1<=x<=2147483648, that only guard against slips."""

    def get_help_extra(self, ctx: click.Context) -> Any:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


class CommandWithSections(click.Command):
    """An option that no section names is listed last."""

    def __init__(self, *arguments: Any, sections: Sections, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        unlisted = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        by_flag = {flag: option for option in unlisted for flag in option.opts}
        listed = {
            title: [by_flag[flag] for flag in flags.split()]
            for title, flags in self.sections.items()
        }
        for options in listed.values():
            unlisted = [option for option in unlisted if option not in options]
        for title, options in (listed | {REST: unlisted}).items():
            records = (option.get_help_record(ctx) for option in options)
            with formatter.section(title):
                formatter.write_dl([record for record in records if record])


class GroupWithSections(click.Group):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._sections: dict[str, tuple[click.Command, ...]] = {}

    def add_section(self, title: str, *commands: click.Command) -> None:
        self._sections[title] = commands
        for command in commands:
            self.add_command(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in self._sections.items():
            rows = [
                (str(command.name).ljust(width), command.get_short_help_str(formatter.width))
                for command in commands
            ]
            with formatter.section(title):
                formatter.write_dl(rows)
