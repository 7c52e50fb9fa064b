package cases

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
)

func programOf(t testing.TB, written string) transform.Program {
	var list []steps.Step
	require.NoError(t, yaml.Unmarshal([]byte(written), &list))
	return transform.Program{Steps: func(cdc.TableName) []steps.Step { return list }}
}

// outcome runs a case of s.t in a folder of its own, and returns "" if it passes, or else all that is said of it.
func outcome(t *testing.T, written, keys string, files ...string) string {
	t.Chdir(t.TempDir())
	files = append(files, "t.yaml", "cases:\n- table: s.t\n  "+strings.ReplaceAll(strings.TrimSpace(keys), "\n", "\n  "))
	for i := 0; i < len(files); i += 2 {
		require.NoError(t, os.WriteFile(files[i], []byte(files[i+1]), 0o600))
	}
	file, err := Load("t.yaml")
	var result Result
	if err == nil {
		result, err = file.Cases[0].Run(t.Context(), programOf(t, written))
	}
	if err != nil {
		return "error: " + err.Error()
	}
	said := result.Problems
	for _, row := range result.Rows {
		said = append(said, row.Table.String()+" "+string(row.Expected)+"→"+string(row.Got))
	}
	require.Equal(t, len(said) == 0, result.Passed)
	return strings.Join(said, "\n")
}

const (
	keyed   = "columns: {id: long, v: string}\nkey: [id]\n"
	keyless = "columns: {id: long, v: string}\n"
	toLong  = "[{cast: {v: long}}]"
)

func TestCasesThatPass(t *testing.T) {
	for name, c := range map[string][2]string{
		"updates and deletes pass a filter": {`[{filter: "v != 'out'"}]`, keyed + `rows: [{id: 1, v: a}, {id: 2, v: b}, {id: 3, v: out}, {id: 4, v: d}]
events: [{op: update, id: 1, v: out}, {op: update, id: 3, v: c}, {op: delete, id: 2}, {op: update, id: 4}, {op: insert, id: 2, v: ""}]
expect: {s.t: [{id: 4, v: d}, {id: 3, v: c}, {id: 2, v: ""}]}`},
		"a row moves between routes": {`[{route: [{when: "v == 'a'", into: s.a}, {into: s.b}]}]`, keyed + `rows: [{id: 1, v: a}]
events: [{op: update, id: 1, v: b}]
expect: {s.b: [{id: 1, v: b}]}`},
		"an update replaces a group": {`[{parse_json: {v: "list<long>"}}, {explode: v}]`, keyed + `rows: [{id: 1, v: [1, 2, 3]}]
events: [{op: update, id: 1, v: "[7, 7]"}]
expect: {s.t: [{id: 1, v: 7}, {id: 1, v: 7}]}`},
		"equal rows are counted": {toLong, keyless + `rows: [{id: 1, v: 5}, {id: 1, v: 5}, {id: 1, v: 5}]
events: [{op: delete, id: 1, v: 5}]
expect: {s.t: [{id: 1, v: 5}, {id: 1, v: 5}]}`},
		"a dropped key still finds its row": {"[{drop: [id]}]", keyed + `rows: [{id: 1, v: a}, {id: 2, v: b}]
events: [{op: delete, id: 1}]
expect: {s.t: [{v: b}]}`},
		"letters are matched by what is given": {toLong, keyed + `rows: [{id: 1, v: x}, {id: 2, v: y}]
expect: {}
dead_letters: [{step: 1, column: v}, {row: {id: 2}}]`},
		"a column is named op": {"[{drop: [id]}]", "columns: {id: long, op: string}\nevents: [{_weir_op: insert, op: delete}]\nexpect: {s.t: [{op: delete}]}"},
		"spellings of one value agree": {"[{drop: [id]}]", `columns: {id: int, d: "decimal(5,2)", at: timestamptz, b: binary, s: "struct<a: list<date>>"}
rows: [{d: 1.5, at: 2024-01-01T01:00:00+01:00, b: yv4=, s: {a: [2024-02-29, null]}}]
expect: {s.t: [{d: "1.50", at: 2024-01-01 00:00:00, b: yv4=, s: {a: ["2024-02-29", ~]}}]}`},
	} {
		require.Empty(t, outcome(t, c[0], c[1]), name)
	}
}

func TestCasesThatFailOrAreWrong(t *testing.T) {
	const one = keyed + "rows: [{id: 1, v: 5}]\n"
	for _, c := range [][2]string{
		{keyed + "rows: [{id: 1, v: 9007199254740993}]\nexpect: {s.t: [{id: 1, v: 9007199254740992}]}", `s.t {"id":1,"v":9007199254740992}→{"id":1,"v":9007199254740993}`},
		{one + "expect: {s.t: [{id: 1}]}", `s.t {"id":1,"v":null}→{"id":1,"v":5}`},
		{one + "expect: {}", `s.t →{"id":1,"v":5}`},
		{one + "expect: {s.t: [{id: 1, v: 5}, {id: 1, v: 5}]}", `s.t {"id":1,"v":5}→`},
		{one + "expect: {s.t: [{id: 1, v: 5, w: 1}]}", `t.yaml:6: the row has a value for "w"`},
		{one + "expect: {s.t: [{id: 1, v: five}]}", `t.yaml:6: v is "five", which is no long`},
		{one + "expect: {s.t: [{id: 1, v: 5}], s.u: []}", "s.u is expected, but the steps fill only [s.t]"},
		{one + "expect: {s.t: [{id: 1, v: 5}]}\ndead_letters: 1", "dead letters: expected 1, got 0"},
		{keyed + "rows: [{id: 1, v: x}]\nexpect: {}", "dead letters: expected 0, got 1\ndead letter 1 is {\"id\":1,\"v\":\"x\"} (step 1, column v: "},
		{keyed + "rows: [{id: 1, v: x}]\nexpect: {}\ndead_letters: [{row: {id: 2}}]", "and not as t.yaml:7 has it"},
		{"columns: {id: long}\nrows: []\nexpect: {}", "step 1 does not fit s.t"},

		{keyed + "rows: [{id: 1.5}]\nexpect: {}", "error: t.yaml:5: id is 1.5, which is no long"},
		{keyed + "rows: [{idd: 1}]\nexpect: {}", "the nearest is id"},
		{keyed + "rows: [{v: 1}]\nexpect: {}", `error: t.yaml:5: the row's key is {"id":null}`},
		{keyed + "rows: [{id: 1}, {id: '1'}]\nexpect: {}", `there is a row {"id":1} already`},
		{keyed + "events: [{op: delete, id: 1}]\nexpect: {}", `there is no row {"id":1} to delete`},
		{keyed + "events: [{op: upsert, id: 1}]\nexpect: {}", `there is no op "upsert"`},
		{keyless + "events: [{op: update, id: 1}]\nexpect: {}", "an update needs a key"},
		{keyed + "rows: &r [{id: 1, v: *r}]\nexpect: {}", "holds itself"},
		{keyed + "rows: gone.csv\nexpect: {}", "error: t.yaml:5: cannot open gone.csv"},
		{one + "expct: {}", `error: t.yaml:6: unknown key "expct"; the nearest known key is "expect"`},
		{one, "error: t.yaml:2: the case has no expect"},
		{"columns: {d: decimal(5,2)}\nrows: []\nexpect: {}", "one with a comma needs the quotes"},
	} {
		require.Contains(t, outcome(t, toLong, c[0]), c[1], c[0])
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const expect = "\nexpect: {s.t: [{id: 1, v: \"a;\\n\\\"é\\\",\"}, {id: 2, v: ''}, {id: 3}]}"
	const csv = "id,v\n1,\"a;\n\"\"é\"\",\"\n2,\"\"\n3,\n"
	const lines = `{"id": 1, "v": "a;\n\"\u00e9\","}` + "\n" + `{"id": "2", "v": ""}` + "\n" + `{"id": 3}` + "\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(csv)
	require.NoError(t, err)
	for i, c := range [][3]string{
		{"r.csv", csv},
		{"r.csv", "\ufeff" + strings.ReplaceAll(csv, "\n", "\r\n")},
		{"r.csv", strings.ReplaceAll(csv, "\n", "\r")},
		{"r.csv", wide},
		{"r.csv", "sep=;\n\n ID ;v;\n 1 ;\"a;\n\"\"é\"\",\";\n;;\n\n2;\"\";\n3;;"},
		{"r.tsv", "v\tid\n\"a;\n\"\"é\"\",\"\t1\n\"\"\t2\n\t3\n"},
		{"r.csv", "\"id\", \"v\"\n1, \"a;\n\"\"é\"\",\"\n2, \"\"\n3, \n"},
		{"r.jsonl", lines},
		{"r.JSONL", "\ufeff\r\n" + strings.ReplaceAll(lines, "\n", "\r\n\r\n")},
		{"r.json", "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",\n") + "]"},

		{"r.csv", "id,v\n1,\xe9\n", "r.csv:2: the text is not UTF-8"},
		{"r.csv", "Orders\nid,v\n1,a\n", "r.csv:2: the line's 2 cells do not fit"},
		{"r.csv", "id,v\n1\n", "r.csv:2: the line's 1 cells do not fit"},
		{"r.csv", "id;v\n\n1,000;a\n", `r.csv:3: id is "1,000", which is no long`},
		{"r.csv", "id,v\n1,\"a\n2,b\n", "r.csv:2: extraneous or missing"},
		{"r.csv", "\"id\",\"v\"\n\"1\",\"\"\n", `r.csv:2: v is "" in a file that quotes every cell`},
		{"r.csv", "\n", "r.csv:1: the file is empty"},
		{"r.jsonl", "{\"id\": 1}\n\n{\"id\": 2\n", "r.jsonl:3: this is not a JSON object"},
		{"r.jsonl", "{\"id\": 1}\n}", "r.jsonl:2: this is not a JSON object"},
		{"r.json", "[{\"id\": 1}", "this is not a JSON object"},
	} {
		if said := outcome(t, `[{filter: "id > 0"}]`, keyed+"rows: "+c[0]+expect, c[0], c[1]); c[2] == "" {
			require.Empty(t, said, i)
		} else {
			require.Contains(t, said, "error: "+c[0], i)
			require.Contains(t, said, c[2], i)
		}
	}
}

func FuzzSamples(f *testing.F) {
	f.Add("id;v\n1;\"a\n\"\n2;\n", false)
	f.Add("[{\"id\": 1},\n{}]", true)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		rows, err := parseSamples(map[bool]string{false: "r.csv", true: "r.json"}[isJSON], []byte(text))
		for _, row := range rows {
			require.NoError(t, err)
			for _, cell := range row.cells {
				require.True(t, json.Valid([]byte(cell.json(cdc.Type{Kind: cdc.Long}))))
			}
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add("cases: [{table: s.t, columns: {id: long, v: string}, key: id, rows: [{id: 1, v: [a]}], events: [{op: delete, id: 1}], expect: {s.t: [{id: 1}]}, dead_letters: [{row: {id: 1}}]}]")
	program, folder := programOf(f, toLong), f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse(filepath.Join(folder, "t.yaml"), []byte(text))
		if err != nil || strings.ContainsAny(text, `/\`) { // No sample may be read from outside the folder.
			return
		}
		for _, one := range file.Cases {
			result, _ := one.Run(t.Context(), program)
			_, err := json.Marshal(result)
			require.NoError(t, err)
		}
	})
}
