import csv
import io
import json
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from solders.pubkey import Pubkey

from moorlog.crypto.names import Namespace
from moorlog.errors import InputError
from moorlog.memory import lines
from moorlog.memory.destination import Destination
from moorlog.memory.files import read_records
from moorlog.memory.lines import MAX_RECORD_CHARACTERS
from tests.support.logs import new_owner

FILES = Path(__file__).with_name("files")
OWNER = Pubkey.from_string("9xQeWvG816bUx9EPjHmaT23yvVM2ZWbrrpZb9PusVFin")
ACME = Namespace("tenant:acme", bytes(32))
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


def records(file, destination=None, **options):
    data = file if isinstance(file, bytes) else file.encode()
    return list(read_records(io.BytesIO(data), destination, **options))


def read(file, destination=None, **options):
    found = records(file, destination, **options)
    return [(each.draft.content, json.loads(each.draft.metadata)) for each in found]


def sample(name):
    return (FILES / name).read_bytes()


OBJECTS = [json.loads(line) for line in as_json_lines().split("\n")[:-1]]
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
    "csv with a title": "My memories, March 2026\r\n\r\n" + as_csv(),
    "csv joined from files": as_csv().replace("\r\n", "\r\nowner,content,metadata\r\n"),
    "a json array on one line": json.dumps(OBJECTS),
    "an indented json array": json.dumps(OBJECTS, indent=2),
    "indented json objects": "\n".join(json.dumps(each, indent="\t") for each in OBJECTS),
    "json objects on one line": "".join(map(json.dumps, OBJECTS)) + "\n",
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_reads_as_a_clean_one(form):
    assert read(AS_PEOPLE_SAVE_IT[form]) == MEMORIES
    assert {each.owner for each in records(AS_PEOPLE_SAVE_IT[form])} == {OWNER}


TEA, AT = "Likes tea.", {"at": "2026-03-04T10:00:00Z"}
MEM0_ID = "00000000-0000-4000-8000-000000000001"
MEM0 = {"id": MEM0_ID, "hash": "0" * 32, "moorlog": AT | {"key": f"mem0:{MEM0_ID}"}}
SAMPLES = {
    "csv-comma-space.csv": [(TEA, {})],
    "excel-extra-column.csv": [(TEA, {"date": "2026-03-04", "category": "food"})],
    "pandas-index.csv": [(TEA, {})],
    "powershell5-export-csv.csv": [(TEA, {})],
    "right-fields-array.json": [(TEA, {}), ("Lives in Malmö.", {})],
    "right-fields-jq-default.json": [(TEA, {}), ("Lives in Malmö.", {})],
    "right-fields-metadata-string.jsonl": [(TEA, {"a": 1})],
    "right-fields-plus-date.jsonl": [(TEA, {"moorlog": AT})],
    "tsv-leading-quote.tsv": [('"Dune" is a favourite book.', {})],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_another_program_saved_is_read_whole(name):
    assert read(sample(name)) == SAMPLES[name]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.text('a\\"{}[],: \n🍵', min_size=1), max_size=4),
    st.sampled_from([None, 0, 2]),
    st.integers(1, 9),
)
def test_json_reads_the_same_wherever_its_pieces_end(texts, indent, piece):
    objects = [{"content": text, "n": [123456, True, {text: None}]} for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_PIECE", piece + 2)
        found = read(json.dumps(objects, indent=indent), Destination(OWNER))
    assert found == [(each["content"], {"n": each["n"]}) for each in objects]


def test_an_array_is_read_without_waiting_for_its_end():
    file = io.BytesIO(f"[{','.join([LINE] * 20_000)}]".encode())
    reading = read_records(file)
    assert next(reading).draft.content == "fine"
    assert file.tell() < 100_000


def test_what_is_not_imported_is_noted():
    notes = []
    assert read(f"Title\n,owner,content\n0,{OWNER},x", note=notes.append) == [("x", {})]
    assert [note.split()[:2] for note in notes] == [["line", "1"], ["the", "row"]]


def test_a_time_with_no_zone_is_read_in_the_one_that_is_given():
    file = f"owner,content,Created At,Key\n{OWNER},x,2026-03-04 11:00,city"
    assert read(file, zone=ZoneInfo("Europe/Paris")) == [("x", {"moorlog": AT | {"key": "city"}})]


def test_mem0s_memories_keep_their_users_times_and_metadata():
    def mem0(file, **options):
        found = records(file, Destination(namespace=ACME), source="mem0", **options)
        assert all(each.owner == ACME.owner_of(each.user) for each in found)
        return [(it.user, it.draft.content, json.loads(it.draft.metadata)) for it in found]

    assert mem0(sample("mem0-get_all.json")) == [("alice", "Likes tea", MEM0)]
    assert mem0(sample("mem0-platform.json")) == [
        ("alice", "Likes tea", MEM0 | {"categories": ["food"]})
    ]
    memory = {"memory": "m", "user_id": "bob", "owner": "org", "metadata": {"owner": "me"}}
    relation = {"source": "bob", "relationship": "likes", "target": "tea"}
    page, notes = {"count": 9, "next": "page 2", "results": [memory], "relations": [relation]}, []
    assert mem0(json.dumps([page]), note=notes.append) == [
        ("bob", "m", {"owner": "me", "mem0_owner": "org"}),
        ("bob", "bob likes tea", relation),
    ]
    assert notes == ["Mem0 had further pages; see that they are imported too"]


def test_the_mcp_servers_graph_becomes_sentences():
    bare = {"type": "entity", "name": "Acme", "entityType": "company"}
    file = sample("mcp-memory.jsonl") + b"\n" + json.dumps(bare | {"observations": []}).encode()
    relation = {"type": "relation", "from": "Alice", "to": "Acme", "relationType": "works_at"}
    assert read(file, Destination(OWNER), source="mcp") == [
        ("Alice: Likes tea", {"type": "entity", "name": "Alice", "entityType": "person"}),
        ("Alice works_at Acme", relation),
        ("Acme: company", bare),
    ]


def with_field(text):
    return LINE.replace("}", f", {text}}}")


BAD_FILES = {
    "line 3: not valid JSON": f"{LINE}\n\n{LINE[:-9]}\n",
    "line 2: not valid JSON: expected ',' or ']'": f"[{LINE},\n{LINE}",
    "line 2: not valid JSON: a comma stands before": f"[{LINE},\n]",
    "line 1: a record must be a JSON object": '["tea"]',
    "line 2: owner must be": f'{LINE}\n{{"owner": "alice", "content": "x"}}',
    "line 2: content must be": f"{LINE}\n{LINE.replace('fine', '')}",
    "line 1: there is no 'content'": LINE.replace("content", "text"),
    "line 1: .*--from mem0": sample("mem0-get_all.json"),
    "line 1: .*--from mcp": sample("mcp-memory.jsonl"),
    "line 1: there is no 'owner'": sample("own-export.jsonl"),
    "line 1: 'content' is given twice": with_field('"Content": "y"'),
    "line 1: .* integer beyond": with_field('"metadata": {"id": 9007199254740993}'),
    "line 1: 'a' is both a field": with_field('"metadata": {"a": 1}, "a": 2'),
    "line 1: metadata.moorlog is reserved": with_field('"metadata": {"moorlog": {"key": "k"}}'),
    "line 1: .* has no zone": with_field('"created_at": "2026-03-04"'),
    "line 1: write the time as": with_field('"created_at": "03/04/2026"'),
    "line 1: id is not the hash": with_field(f'"id": "{"0" * 64}", "salt": "{"0" * 32}"'),
    "line 2: the file is not UTF-8": f"{LINE}\n{LINE.replace('fine', 'café')}".encode("cp1252"),
    "line 1: the file is not UTF-8": LINE.encode("utf-16"),
    "line 1: the file is not UTF-8;": as_csv().encode("utf-16-be")[:44],
    "line 2: the record is over the limit": f'{LINE}\n{{"' + "x" * 2 * MAX_RECORD_CHARACTERS,
    "line 1: the file is neither JSON, nor a table": f"{OWNER},x\n{OWNER},y",
    "line 1: this looks like a row": f"{OWNER},x\nowner,content\n{OWNER},y",
    "line 1: the header has 'a' twice": f"owner,content,a,A\n{OWNER},x,1,2",
    "line 4: cell 3 is under no header": f'owner,content\n{OWNER},"a\nb"\n{OWNER},tea, no sugar',
    "line 2: cell 1 is under no header": f",owner,content\nnot a number,{OWNER},x",
    "line 2: metadata: not valid JSON": f"owner,content,metadata\n{OWNER},tea, no sugar",
    "line 2: not valid CSV": f'owner,content\n{OWNER},"open\n{OWNER},b\n',
    "line 2: a quote opens here and closes on line 4": sample("tsv-rows-merged.tsv"),
    "line 2: a quote opens": sample("tsv-rows-merged.tsv").replace(b"\t", b","),
    "line 2: .* closes on line 3": 'user,content\nann,"Tea, no sugar\nbob,Monitor is 27"',
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_its_line_and_cause(message):
    with pytest.raises(InputError, match=message):
        read(BAD_FILES[message])


TWO_USERS = "user,content\nann,a\nbob,b"


@pytest.mark.parametrize(
    ("file", "destination", "message"),
    [
        (LINE, Destination(new_owner()), "not the one that --owner names"),
        (TWO_USERS, Destination(OWNER), "line 3: .* second user"),
        (TWO_USERS, Destination(), "--tenant"),
        (TWO_USERS, Destination(None, ACME, "ann"), "line 3: .* not the one that --user names"),
        (LINE, Destination(None, ACME), "names no user"),
        (LINE, Destination(None, ACME, "ann"), "not that of the tenant's user"),
        ("user,content\nann ,a", Destination(None, ACME), "space around the user's name"),
    ],
)
def test_no_record_goes_to_a_log_that_it_does_not_name(file, destination, message):
    with pytest.raises(InputError, match=message):
        read(file, destination)
