"""All that the routes draw on."""

from collections.abc import Mapping
from pathlib import Path

from lenbeam import Transcriber, Translator
from lenbeam.server.access import Keys, Rates, Usage
from lenbeam.server.languages import ServedLanguages
from lenbeam.server.limits import Limits
from lenbeam.server.memory import Allowance, Turns
from lenbeam.server.recordings import Recordings
from lenbeam.server.storage.database import Database
from lenbeam.server.storage.documents import Documents
from lenbeam.server.storage.folders import DocumentFolders
from lenbeam.server.storage.glossaries import Glossaries
from lenbeam.server.texts import Texts

BODIES_IN_MEMORY = 64_000_000  # Bytes.


class Service:
    """`is_lasting` says whether the `data` folder outlasts the server."""

    def __init__(
        self,
        translators: Mapping[str, Translator],
        keys: Keys,
        limits: Limits,
        *,
        max_models: int,
        data: Path,
        is_lasting: bool,
        transcriber: Transcriber | None = None,
    ) -> None:
        self.limits = limits
        self.keys = keys
        self.rates = Rates(limits.max_rate)
        self.usage = Usage()
        self.languages = ServedLanguages(translators)
        self.texts = Texts(self.languages, limits, max_models)
        self.recordings = Recordings(transcriber, limits)

        database = Database(data)
        self.glossaries = Glossaries(database, limits.max_glossaries, is_lasting=is_lasting)
        folders = DocumentFolders(data / "documents", limits.max_storage)
        self.documents = Documents(folders, database, limits, self.usage)

        self.glossary_turns = Turns()
        self.bodies = Allowance(max(BODIES_IN_MEMORY, 2 * limits.max_body, 2 * limits.max_upload))
        # These wait in temporary files.
        self.uploads = Allowance(limits.max_documents * limits.max_upload)
