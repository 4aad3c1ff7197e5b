"""Writes translation memories, from pairs of a text and its translation."""


def write_tsv(path, *pairs):
    path.write_text("".join(f"{text}\t{translation}\n" for text, translation in pairs))
    return path


def tmx(*units, encoding="UTF-8"):
    """A unit has the XML of a segment for each language code."""
    body = ""
    for unit in units:
        variants = [f'<tuv xml:lang="{code}"><seg>{seg}</seg></tuv>' for code, seg in unit.items()]
        body += f'<tu><prop type="x-client">Acme</prop>{"".join(variants)}</tu>\n'
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
        f'<tmx version="1.4"><header srclang="*all*"/><body>\n{body}</body></tmx>\n'
    )


def po(entries, language="de", rule="nplurals=2; plural=(n != 1);"):
    fields = f"Language: {language}\\nContent-Type: text/plain; charset=UTF-8\\n"
    return f'msgid ""\nmsgstr "{fields}Plural-Forms: {rule}\\n"\n\n{entries}'
