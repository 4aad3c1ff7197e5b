"""How a decoder-only model is asked for a translation."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lenbeam.errors import ModelError, OptionError, UndecidedError
from lenbeam.languages import full_name, is_in_script, listing, matching, short_code
from lenbeam.models.chat_template import ChatTemplate
from lenbeam.models.checkpoint import Checkpoint, Pair, Task
from lenbeam.tokenizers.prompting import PromptCodec, PromptTokenizer

# Stands for the text while the rest is rendered, so that no template ever sees a user's text.
MARKER = "\ue000text\ue000"
# A vocabulary may spell another script nearly byte by byte, at three bytes a letter.
OTHER_SCRIPT_GROWTH = 3


@dataclass(frozen=True, kw_only=True)
class Wording:
    """A prompt, and how it is given to the model.

    Attributes:
        prompt: With {text}, and any of {source}, {target} and {target_code}.
        is_chat: Whether it is a user's turn in the model's chat template, or else plain text.
        system: A system message before that turn.
        has_start: Whether it follows what the tokenizer puts before any text, such as <s>.
        takes_codes: Whether the template words the request itself, from the languages' codes.
        languages: The codes of those that the model was trained for. Empty stands for any.
        names: For those that it knows by another name than `full_name` gives.
    """

    prompt: str
    is_chat: bool = True
    system: str | None = None
    has_start: bool = False
    takes_codes: bool = False
    languages: str = ""
    names: Mapping[str, str] = field(default_factory=dict)


_HUNYUAN: dict[str, Any] = {
    "languages": "ar bn bo cs de en es fa fr gu he hi id it ja kk km ko mn mr ms my nl pl pt ru ta "
    "te th tl tr ug uk ur vi yue zh zh-Hant",
    "names": {"tl": "Filipino", "ug": "Uyghur", "yue": "Cantonese"},
}
# By a pattern for the model's name. The words are those that each was trained with.
PUBLISHED = {
    r"hy-mt2": Wording(
        prompt="Translate the following text into {target}. Note that you should only output the "
        "translated result without any additional explanation:\n\n{text}",
        **_HUNYUAN,
    ),
    r"hy-mt1|hunyuan-mt-7b": Wording(
        prompt="Translate the following segment into {target}, without additional explanation."
        "\n\n{text}",
        **_HUNYUAN,
    ),
    r"lmt-60": Wording(
        prompt="Translate the following text from {source} into {target}.\n"
        "{source}: {text}\n{target}: ",
        languages="am ar az bg bn bo cs da de el en es fa fi fr he hi hr hu hy id is it ja jv ka "
        "kk km ko ky lo mr ms my ne nl no pl ps pt ro ru si sk sv sw ta te tg th tl tr ug uk ur "
        "uz vi yue zh",
        names={"no": "Norwegian", "ps": "Pashto"},
    ),
    r"milmmt-46": Wording(
        prompt="Translate this from {source} to {target}:\n{source}: {text}\n{target}:",
        is_chat=False,
        languages="ar az bg bn ca cs da de el en es fa fi fr he hi hr hu id it ja kk km ko lo ms "
        "my nl no pl pt ro ru sk sl sv ta th tl tr ur uz vi yue zh zh-Hant",
        names={
            "no": "Norwegian",
            "yue": "Cantonese",
            "zh": "Chinese (Simplified)",
            "zh-Hant": "Chinese (Traditional)",
        },
    ),
    r"translategemma": Wording(prompt="{text}", takes_codes=True),
    r"eurollm.*instruct": Wording(
        prompt="Translate the following {source} source text to {target}:\n"
        "{source}: {text} \n{target}: ",
        system="",
        has_start=True,
    ),
    r"seed-x": Wording(
        prompt="Translate the following {source} sentence into {target}:\n{text} <{target_code}>",
        is_chat=False,
        has_start=True,
    ),
}
CHAT = Wording(
    prompt="Translate this {source} text into {target}. Reply with only the translation.\n\n{text}"
)
PLAIN = Wording(prompt="", is_chat=False, has_start=True)
# A model that takes any language lists these, since detection and the server need a list.
USUAL_LANGUAGES = sorted({code for each in PUBLISHED.values() for code in each.languages.split()})


def published_prompt(*names: str) -> Wording | None:
    """Returns that of the model with one of these names or paths, by their last parts."""
    for name, (pattern, wording) in itertools.product(names, PUBLISHED.items()):
        if re.search(pattern, re.split(r"[/\\]", name)[-1].replace("_", "-"), re.IGNORECASE):
            return wording
    return None


@dataclass(frozen=True, kw_only=True)
class PromptedCheckpoint(Checkpoint):
    """A task's prefix is the caller's own prompt, or empty for the model's."""

    template: ChatTemplate | None
    published: Wording | None

    @property
    def wording(self) -> Wording:
        return self.published or (CHAT if self.template else PLAIN)

    def pairs(self) -> list[Pair]:
        return list(itertools.permutations(self.wording.languages.split() or USUAL_LANGUAGES, 2))

    def task_for(self, source: str | None, target: str | None, prefix: str | None) -> Task:
        wording = self.wording
        if not (prompt := prefix or wording.prompt):
            raise OptionError(
                f"{self.name} has no chat template and no prompt that lenbeam knows, so it needs "
                "one from you, such as '{source}: {text}\\n{target}:'"
            )
        for side, code in ("target", target), ("source", source):
            if code is None and (f"{{{side}" in prompt or wording.takes_codes):
                raise UndecidedError(f"{self.name} needs a {side} language for its prompt")
        known = [] if prefix else wording.languages.split()
        return Task(
            source and self._own_code(source, known, reading=True),
            target and self._own_code(target, known, reading=False),
            prefix or "",
        )

    def codec(self, task: Task) -> PromptCodec:
        assert isinstance(self.tokenizer, PromptTokenizer)
        text = self._rendered(task)
        if self.wording.has_start and not text.startswith(self.tokenizer.start):
            text = self.tokenizer.start + text
        if text.count(MARKER) != 1:
            raise ModelError(f"the chat template of {self.name} does not show a user's text once")
        before, after = text.split(MARKER)
        is_latin = task.target is None or is_in_script(task.target, "a")
        return PromptCodec(
            self.tokenizer,
            self.spec.eos,
            task.prefix,
            before=before,
            after=after,
            growth=1 if is_latin else OTHER_SCRIPT_GROWTH,
        )

    def _own_code(self, code: str, known: list[str], *, reading: bool) -> str:
        if not known:
            if full_name(code) is None:
                raise OptionError(f"{code!r} is no language's code, such as de or pt-BR")
            return code.replace("_", "-")
        if not (found := matching(code, known, reading=reading)):
            raise OptionError(f"{self.name} lacks the language {code!r}: it has {listing(known)}")
        return found[0]

    def _rendered(self, task: Task) -> str:
        wording = self.wording
        values = {"text": MARKER, "target_code": short_code(task.target or "")}
        for side, code in ("source", task.source), ("target", task.target):
            values[side] = (code and (wording.names.get(code) or full_name(code))) or ""
        fields = r"\{(text|source|target|target_code)\}"  # Any other braces are the prompt's own.
        content: object = re.sub(
            fields, lambda each: values[each[1]], task.prefix or wording.prompt
        )
        if not wording.is_chat:
            return str(content)
        if self.template is None:
            raise ModelError(f"{self.name} lacks its chat template")
        if wording.takes_codes:
            codes = {"source_lang_code": task.source, "target_lang_code": task.target}
            content = [{"type": "text", "text": content, **codes}]
        messages = [{"role": "user", "content": content}]
        if wording.system is not None:
            messages.insert(0, {"role": "system", "content": wording.system})
        # A general model would reason at length before it answers.
        switches = {} if self.published else {"enable_thinking": False}
        return self.template.render(messages, **switches)
