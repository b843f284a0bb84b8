import csv
import io
import json

import pytest

from moorlog.errors import InputError
from moorlog.memory import importing
from moorlog.memory.files import MAX_RECORD_CHARACTERS, read_records
from moorlog.memory.importing import import_records
from tests.support.logs import export, new_owner, query, vault_of

OWNER = new_owner()
MEMORIES = [
    ('Tea, then "toast"; no sugar', {"kind": "taste", "n": 1.5}),
    (" two\nlines\u2028and a tab\t🍵 ", {}),
    ("=1+1", {}),
    ("=1+1", {}),
]
LINE = json.dumps({"owner": str(OWNER), "content": "fine"})


def as_json_lines(names=("owner", "content", "metadata")):
    rows = (dict(zip(names, (str(OWNER), *memory), strict=True)) for memory in MEMORIES)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_csv(header=("owner", "content", "metadata"), **dialect):
    writer = csv.writer(file := io.StringIO(), **dialect)
    writer.writerow(header)
    writer.writerows(
        (OWNER, text, json.dumps(labels) if labels else "") for text, labels in MEMORIES
    )
    return file.getvalue()


def read(file):
    return list(read_records(io.BytesIO(file if isinstance(file, bytes) else file.encode())))


AS_PEOPLE_SAVE_IT = {
    "json lines": as_json_lines(),
    "json lines with BOM and CRLF": "\ufeff" + as_json_lines().replace("\n", "\r\n"),
    "json lines with blank lines": "\n" + as_json_lines().replace("\n", "\n  \n"),
    "json lines with no last newline": as_json_lines().rstrip(),
    "json lines joined from files with BOMs": as_json_lines().replace('{"owner', '\ufeff{"owner'),
    "json lines with capitals": as_json_lines(["Owner", "CONTENT", "Metadata"]),
    "csv": as_csv(),
    "csv with BOM": "\ufeff" + as_csv(),
    "csv with LF": as_csv(lineterminator="\n"),
    "csv with empty rows": ",,\r\n" + as_csv(lineterminator="\r\n\r\n,,\r\n"),
    "csv with capitals": as_csv([" Owner", "CONTENT ", "MetaData"]),
    "csv with semicolons": as_csv(delimiter=";"),
    "csv with Excel's hint": "sep=;\r\n" + as_csv(delimiter=";"),
    "csv with tabs": as_csv(delimiter="\t"),
    "csv with all cells quoted": as_csv(quoting=csv.QUOTE_ALL),
    "csv with empty columns": as_csv(lineterminator=",,\r\n"),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_reads_as_a_clean_one(form):
    records = read(AS_PEOPLE_SAVE_IT[form])
    assert [(owner, each.content, json.loads(each.metadata)) for owner, each in records] == [
        (OWNER, *memory) for memory in MEMORIES
    ]


BAD_FILES = {
    "line 3: not valid JSON": f"{LINE}\n\n{LINE[:-9]}\n",
    "line 1: .* one whole JSON object": f"[{LINE}]",
    "line 2: owner must be": f'{LINE}\n{{"owner": "alice", "content": "x"}}',
    "line 2: content must be": f"{LINE}\n{LINE.replace('fine', '')}",
    "line 1: there is no 'content'": LINE.replace("content", "text"),
    "line 1: 'tags' is not one of": LINE.replace("}", ', "tags": []}'),
    "line 1: 'content' is given twice": LINE.replace("}", ', "Content": "y"}'),
    "line 1: .* integer beyond": LINE.replace("}", ', "metadata": {"id": 9007199254740993}}'),
    "line 2: the file is not UTF-8": f"{LINE}\n{LINE.replace('fine', 'café')}".encode("cp1252"),
    "line 1: the file is not UTF-8": LINE.encode("utf-16"),
    "line 2: the record is over the limit": f"{LINE}\n" + "x" * (MAX_RECORD_CHARACTERS + 1),
    "line 1: the first row must be the header": f"My memories\nowner,content\n{OWNER},x",
    "line 4: cell 3 is under no header": f'owner,content\n{OWNER},"a\nb"\n{OWNER},tea, no sugar',
    "line 2: metadata: not valid JSON": f"owner,content,metadata\n{OWNER},tea, no sugar",
    "line 2: not valid CSV": f'owner,content\n{OWNER},"open\n{OWNER},b\n',
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_its_line_and_cause(message):
    with pytest.raises(InputError, match=message):
        read(BAD_FILES[message])


def test_nothing_is_stored_from_a_file_whose_last_line_is_bad(stack, monkeypatch):
    monkeypatch.setattr(importing, "_CHUNK_BYTES", 1)
    with pytest.raises(InputError, match="line 5"):
        import_records(vault_of(stack), read_records(io.BytesIO(f"{as_json_lines()}{{}}".encode())))
    assert query(stack, "SELECT count(*) FROM users") == [(0,)]


def test_running_an_import_again_adds_only_what_an_interruption_left_out(stack, monkeypatch):
    vault = vault_of(stack)

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(importing, "_CHUNK_BYTES", 1)
        import_records(vault, read(as_json_lines()), interrupt)
    assert import_records(vault, read(as_json_lines())).added == 1
    assert import_records(vault, read(as_csv(delimiter=";"))).added == 0
    views = export(stack, OWNER)
    assert [(view.content, view.metadata) for view in views] == MEMORIES
    assert len({view.salt for view in views}) == len(MEMORIES)

    assert import_records(vault, read(as_json_lines() + LINE)).added == 5, "this is another file"
