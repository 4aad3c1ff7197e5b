"""A Word document's package: a zip of parts, which are mostly XML."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress

from lenbeam._util.files import LineError
from lenbeam._util.patterns import pattern
from lenbeam.errors import LenbeamError
from lenbeam.formats.xml_source import XmlSource

# The limits are on what is unpacked.
MOST_BYTES = 512 << 20
MOST_XML_BYTES = 64 << 20
MOST_PARTS = 10_000

CONTENT_TYPES = "[Content_Types].xml"
_MAIN_TYPE = pattern(r"(?:wordprocessingml|ms-word)\..*\.main\+xml$")
# The styles have no text, but they name the language.
_OTHER_TEXT_TYPE = pattern(
    r"(?:wordprocessingml\.(?:header|footer|footnotes|endnotes|comments|styles)|core-properties)"
    r"\+xml$"
)
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # It begins a .doc, and a .docx that has a password.


class WordPackage:
    """Raises LenbeamError for a file that is no such package, or is too large."""

    def __init__(self, name: str, data: bytes) -> None:
        self._name = name
        self.data = data
        self._entries: list[zipfile.ZipInfo] = []
        self._contents: dict[str, bytes] = {}
        self._unpack()
        self._content_types = self._read_content_types()

    def text_parts(self) -> dict[str, XmlSource]:
        """Parses the parts that may hold text. The body comes first."""
        types = self._content_types
        main_names = [name for name in types if _MAIN_TYPE.search(types[name])]
        if not main_names:
            raise self._unreadable("it has no main part")
        other_names = [name for name in types if _OTHER_TEXT_TYPE.search(types[name])]
        return self._parse(main_names + other_names)

    def content(self, name: str) -> bytes | None:
        return self._contents.get(name)

    def content_type(self, name: str) -> str:
        return self._content_types.get(name, "")

    def names_of(self, *type_endings: str) -> list[str]:
        """Returns the parts of those content types."""
        return [name for name, kind in self._content_types.items() if kind.endswith(type_endings)]

    def readable_xml(self, names: list[str]) -> dict[str, XmlSource]:
        """Parses those that it can. Other programs may have written them in any way."""
        self._check_size(names)
        parts: dict[str, XmlSource] = {}
        for name in names:
            with suppress(LineError):
                parts |= self._parse([name])
        return parts

    def packed_with(self, new_contents: Mapping[str, bytes]) -> bytes:
        """Returns the package with those parts replaced or added."""
        contents = {**self._contents, **new_contents}
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for entry in self._entries:
                new_entry = zipfile.ZipInfo(entry.filename, entry.date_time)
                new_entry.external_attr = entry.external_attr
                archive.writestr(new_entry, contents[entry.filename], entry.compress_type)
            for name in sorted(new_contents.keys() - self._contents.keys()):
                archive.writestr(zipfile.ZipInfo(name), contents[name], zipfile.ZIP_DEFLATED)
        return output.getvalue()

    def _unpack(self) -> None:
        if self.data.startswith(_COMPOUND_FILE):
            raise self._unreadable("it has a password, or is a .doc; save it as a plain .docx")
        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                self._entries = archive.infolist()
                self._check_entries()
                for entry in self._entries:
                    self._contents[entry.filename] = self._read_entry(archive, entry)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            cause = str(error) or "it is cut off"
            raise self._unreadable(f"its zip cannot be read ({cause})") from None

    def _check_entries(self) -> None:
        size = sum(entry.file_size for entry in self._entries)
        if size > MOST_BYTES or len(self._entries) > MOST_PARTS:
            limit = f"{MOST_BYTES >> 20} MiB or {MOST_PARTS:,} parts"
            raise LenbeamError(f"{self._name} unpacks to more than the limit of {limit}")
        names = {entry.filename for entry in self._entries}
        if len(names) < len(self._entries):
            raise self._unreadable("two of its parts have one name")

    def _read_entry(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        """zipfile unpacks no more than it is asked for, if the method is one of Word's two."""
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self._unreadable(f"{entry.filename} is compressed by a method that Word lacks")
        with archive.open(entry) as file:
            return file.read(entry.file_size + 1)

    def _read_content_types(self) -> dict[str, str]:
        """Returns each part's type, which the package gives for its name or for its extension."""
        if CONTENT_TYPES not in self._contents:
            raise self._unreadable(f"it has no {CONTENT_TYPES}")
        xml = self._parse([CONTENT_TYPES])[CONTENT_TYPES]
        declared = {}
        for element in xml.root.elements():
            attributes = element.attributes
            if attributes.get("ContentType"):
                key = attributes.get("PartName", attributes.get("Extension", ""))
                declared[key.lower()] = attributes["ContentType"]

        content_types = {}
        for name in self._contents:
            if name != CONTENT_TYPES:
                extension = name.rpartition(".")[2]
                default = declared.get(extension.lower(), "")
                content_types[name] = declared.get(f"/{name.lower()}", default)
        return content_types

    def _check_size(self, names: list[str]) -> None:
        size = sum(len(self._contents[name]) for name in names)
        if size > MOST_XML_BYTES:
            limit = f"{MOST_XML_BYTES >> 20} MiB"
            raise LenbeamError(f"{self._name} has more XML than the limit of {limit}")

    def _parse(self, names: list[str]) -> dict[str, XmlSource]:
        self._check_size(names)
        return {name: XmlSource(f"{self._name}, {name}", self._contents[name]) for name in names}

    def _unreadable(self, cause: str) -> LenbeamError:
        return LenbeamError(f"{self._name} cannot be read as a Word document: {cause}")
