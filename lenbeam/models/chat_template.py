"""A model's chat template. It is a stranger's code, so it runs only in Jinja's sandbox."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lenbeam.errors import ModelError
from lenbeam.models.storage.hub import ModelFiles


@dataclass(frozen=True)
class ChatTemplate:
    model: str
    text: str
    tokens: Mapping[str, str]  # Such as bos_token, which it may write.

    def render(self, messages: list[dict[str, Any]], **variables: object) -> str:
        """Returns the messages as the model reads them, up to where its answer begins."""
        from lenbeam.models.template_sandbox import render  # Jinja is slow to import.

        try:
            given = {"messages": messages, "add_generation_prompt": True, **self.tokens}
            return render(self.text, given | variables)
        except Exception as error:  # A template may raise anything.
            line = getattr(error, "lineno", None)  # Only an error of syntax has one.
            cause = f"{error}, on line {line}" if line else error
            raise ModelError(f"the chat template of {self.model} failed: {cause}") from None


def read_chat_template(files: ModelFiles, settings: dict[str, Any]) -> ChatTemplate | None:
    """`settings` are those of tokenizer_config.json, where older models keep their template."""
    if path := files.find("chat_template.jinja"):
        text: object = path.read_text(encoding="utf-8", errors="replace")
    else:
        text = settings.get("chat_template")
        text = text or files.optional_json("chat_template.json").get("chat_template")
    for named in text if isinstance(text, list) else ():
        match named:
            case {"name": "default", "template": default}:
                text = default
    if not text:
        return None
    if not isinstance(text, str):
        raise ModelError(f"the chat template of {files.name} is not text, and has no default")
    return ChatTemplate(files.name, text, special_token_texts(settings))


def special_token_texts(settings: dict[str, Any]) -> dict[str, str]:
    texts = {}
    for name, token in settings.items():
        match token:
            case str(text) | {"content": str(text)} if name.endswith("_token"):
                texts[name] = text
    return texts
