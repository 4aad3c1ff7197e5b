"""A job's models. They are loaded only when there is something to translate."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from lenbeam._util.files import open_input, read_bytes
from lenbeam.errors import OptionError
from lenbeam.formats.document import FileLanguages
from lenbeam.jobs.dependencies import files_read
from lenbeam.jobs.job import FileJob
from lenbeam.jobs.paths import check_job_apart
from lenbeam.jobs.rerun.record import Record, hash_of
from lenbeam.languages import match_language
from lenbeam.options import AUTO, memory_paths
from lenbeam.translate.call import Call
from lenbeam.translate.plan import Plan

if TYPE_CHECKING:
    from lenbeam.translate.memory.recall import Memories

Loading = Callable[[], AbstractContextManager[object]]  # The models are loaded within it.

_PLAIN_CODE = re.compile(r"([a-z]{2})(?:[-_].*)?")


class Reading(NamedTuple):
    """What the parsing of a file needs to know of the models."""

    languages: FileLanguages
    handles_text: bool


class JobModels:
    """The job looks its texts up in the memories itself, so `plan` names none."""

    def __init__(self, job: FileJob, plan: Plan, loading: Loading) -> None:
        self._job = job
        self._asked = plan
        self.plan = plan
        for path in memory_paths(plan.options.memory):  # Even a run with nothing to do needs them.
            open_input(path, str(path)).close()
        if plan.options.memory:
            self.plan = replace(plan, options=replace(plan.options, memory=None))
        self._loading = loading
        self._call: Call | None = None

    @property
    def call(self) -> Call:
        """The one call that checks and translates all the job's texts."""
        if self._call is None:
            with self._loading():
                call = Call(self.plan)
            other_inputs = files_read(call, self._asked.options)
            check_job_apart(self._job.written, self._job.output_name, other_inputs)
            self._call = call
        return self._call

    def memories(self) -> "Memories":
        """Opens them for the language pairs of the texts that have been checked."""
        from lenbeam.translate.memory.recall import Memories  # Most jobs need none.

        memories = Memories(self._asked, self.call.routes)
        unnamed = [path for route in self.call.routes for path in memories.of(route).unnamed]
        for path in unnamed:
            if path in self._job.shared_memories:
                raise OptionError(
                    f"the memory {path} does not name its language, so it cannot serve several"
                    " targets. Give it a header such as en<tab>de, or put {to} in its name"
                )
        return memories

    @property
    def names_memory(self) -> bool:
        return bool(self._asked.options.memory)

    def reading(self, record: Record | None = None, *, is_sure: bool = False) -> Reading:
        """Unless it must be sure, or knows already, it goes by the options and the record.

        A detected source is known only once the texts have been checked. A rerun checks too few of
        them to tell, so its record does.
        """
        plan = self.plan
        asked = plan.target or ""
        target = _plain_code(asked)
        if record and self._asks_target_of(record):
            target = record.target_language
        if self._call or is_sure or not (target or record or self._job.checks):
            source, target = self.call.languages()
            if record and plan.source == AUTO:
                source = record.source_language
            return Reading(FileLanguages(source, target, asked), self.call.handles_text)
        source = _plain_code(plan.source or "") or (record.source_language if record else "en")
        handles_text = plan.options.split
        if record and record.settings == self.settings_hash:
            handles_text = not record.is_verbatim
        return Reading(FileLanguages(source, target, asked), handles_text)

    def _asks_target_of(self, record: Record) -> bool:
        if self._variety():
            return record.settings == self.settings_hash
        return is_same_language(self.plan.target or "", record.target_language)

    def _variety(self) -> str:
        """Returns the target if it says more than the record's language does, as pt-BR would."""
        target = self.plan.target or ""
        return "" if target == _plain_code(target) else target

    @cached_property
    def settings_hash(self) -> str:
        """A hash of what the output must be like. When it changes, lenbeam's texts are redone."""
        options = self.plan.options
        asked = vars(self._job.format_options) | {
            "retranslate_fuzzy": None,  # It says what to do in one run.
            "encoding": None if self._job.encoding.upper() == "UTF-8" else self._job.encoding,
            "glossary": _entries(options.glossary),
            "isometric": options.isometric,
            "no_split": not options.split,
            "prefix": self.plan.arguments["prompt"] or self.plan.arguments["prefix"],
            "target": self._variety(),
        }
        if self._job.describes:  # All of such an output is about the search.
            asked["search"] = self.model_hash
        return _hash_of_values(asked)

    @cached_property
    def model_hash(self) -> str:
        """A hash of the names of the model and the memories, and of the options of the search."""
        members = self.plan.arguments["model"]
        members = members if isinstance(members, list | tuple) else [members]
        names = [Path(each).name for each in members if isinstance(each, str | os.PathLike)]
        options = self.plan.options
        search = [options.beam, options.preset, options.min_length, options.max_length]
        memory = [path.name for path in memory_paths(self._asked.options.memory)]
        search.append(options.n_best)
        values: dict[str, object] = {
            "model": names,
            "source": self.plan.source,  # In a catalogue, it picks the model.
            "memory": memory,
            "search": search,
            "length": None if options.length == "auto" else repr(options.length),
            "sampling": options.sampling,
        }
        return _hash_of_values(values)


def is_same_language(one: str, other: str) -> bool:
    """An empty code may be any language."""
    return not one or not other or match_language(one, [other]) is not None


def _plain_code(code: str) -> str:
    match = _PLAIN_CODE.fullmatch(code)
    return match[1] if match else ""


def _entries(glossary: object) -> object:
    if isinstance(glossary, Mapping):
        return dict(glossary)
    if not isinstance(glossary, str | os.PathLike):
        return None
    with open_input(Path(glossary), str(glossary)) as file:
        return read_bytes(file, str(glossary)).replace(b"\r", b"")  # git may change line ends.


def _hash_of_values(values: dict[str, object]) -> str:
    """What is not set is left out, so that a new option changes no record."""
    given = {name: value for name, value in values.items() if value}
    return hash_of(msgspec.json.encode(given, order="sorted", enc_hook=repr).decode())
