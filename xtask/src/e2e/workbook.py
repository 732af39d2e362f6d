"""Writes a small xlsx to the path given, with the rows that are given as JSON."""

import json
import sys
from xml.sax.saxutils import escape
from zipfile import ZipFile

SCHEMAS = "http://schemas.openxmlformats.org"
MAIN = f'xmlns="{SCHEMAS}/spreadsheetml/2006/main"'
OFFICE = f"{SCHEMAS}/officeDocument/2006/relationships"
KINDS = "application/vnd.openxmlformats-officedocument.spreadsheetml"


def cell(value: object) -> str:
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f"<c><v>{value}</v></c>"


def link(kind: str, target: str) -> str:
    relationship = f'<Relationship Id="one" Type="{OFFICE}/{kind}" Target="{target}"/>'
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{relationship}</Relationships>'


rows = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in json.loads(sys.argv[2]))
parts = {
    "[Content_Types].xml": f'<Types xmlns="{SCHEMAS}/package/2006/content-types">'
    f'<Override PartName="/xl/workbook.xml" ContentType="{KINDS}.sheet.main+xml"/>'
    f'<Override PartName="/xl/sheet.xml" ContentType="{KINDS}.worksheet+xml"/></Types>',
    "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": link("worksheet", "sheet.xml"),
    "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{OFFICE}">'
    '<sheets><sheet name="销售" sheetId="1" r:id="one"/></sheets></workbook>',
    "xl/sheet.xml": f"<worksheet {MAIN}><sheetData>{rows}</sheetData></worksheet>",
}
with ZipFile(sys.argv[1], "w") as archive:
    for name, text in parts.items():
        archive.writestr(name, text)
