package strictyaml

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
)

type garden struct {
	Name string `yaml:"name"`
	Beds []bed  `yaml:"beds"`
	Note string `yaml:"-"`
}

type bed struct {
	Plants     []string      `yaml:"plants"`
	Rows       int           `yaml:"rows"`
	WaterEvery time.Duration `yaml:"water_every"`
}

const sample = `# A comment.
name: jardín
beds:
  - plants: [leek, "no"]
    rows: 1_000

    water_every: 90m
`

func read(text string) (garden, Value, error) {
	var g garden
	value, err := Decode([]byte(text), &g, func(_, text string) (string, error) { return text, nil })
	return g, value, err
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":              sample,
		"BOM":                "\ufeff" + sample,
		"CRLF":               crlf,
		"CR":                 strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16 LE":          inUTF16("\ufeff"+crlf, binary.LittleEndian),
		"UTF-16 BE":          inUTF16("\ufeff"+sample, binary.BigEndian),
		"no last line break": strings.TrimSpace(sample),
		"tab on blank line":  strings.ReplaceAll(sample, "\n\n", "\n\t\n"),
		"tab before comment": "\t" + sample,
		"trailing ---":       sample + "---\n",
		"quoted number":      strings.ReplaceAll(sample, "1_000", `"01000"`),
	} {
		t.Run(name, func(t *testing.T) {
			got, value, err := read(text)
			require.NoError(t, err)
			require.Equal(t, garden{Name: "jardín", Beds: []bed{{[]string{"leek", "no"}, 1000, 90 * time.Minute}}}, got)
			require.Equal(t, 7, value.Field("beds").Item(0).Field("water_every").Line)
			require.Equal(t, map[string]any{"plants": []any{"leek", "no"}, "rows": int64(1000), "water_every": "1h30m0s"}, value.Field("beds").Item(0).Written)
		})
	}
}

func TestAliasesAndMerges(t *testing.T) {
	got, _, err := read("beds:\n- &first {rows: 1, plants: &p [leek]}\n- <<: *first\n  rows: 2\n- plants: *p\n")
	require.NoError(t, err)
	leek := []string{"leek"}
	require.Equal(t, []bed{{Plants: leek, Rows: 1}, {Plants: leek, Rows: 2}, {Plants: leek}}, got.Beds)
}

func TestFaults(t *testing.T) {
	swap := func(old, with string) string { return strings.Replace(sample, old, with, 1) }
	for want, text := range map[string]string{
		`line 7: unknown key "water_evry"; the nearest known key is "water_every"`: swap("water_every", "water_evry"),
		`line 2: unknown key "NAME"; the nearest known key is "name"`:              swap("name", "NAME"),
		`line 7: unknown key "every"; the nearest known key is "water_every"`:      swap("water_every", "every"),
		"or the indentation is wrong: the keys at this level are name, beds":       sample + "plants: [x]\n",
		`line 8: key "name" is given twice, first on line 2`:                       sample + "name: x\n",
		"line 7: water_every has no unit; write a number and one of the units":     swap("90m", "90"),
		"line 7: water_every is not a duration":                                    swap("90m", "2 days"),
		"line 7: water_every must be above zero":                                   swap("90m", "-1s"),
		"line 5: rows must be a whole number":                                      swap("1_000", "1,000"),
		"line 5: rows is too large":                                                swap("1_000", strings.Repeat("9", 20)),
		"line 5: rows has no value":                                                swap("1_000", ""),
		"line 4: plants must be a list":                                            swap(`[leek, "no"]`, "leek"),
		"line 2: name must be a single value":                                      swap("jardín", "[a]"),
		"line 2: name is empty":                                                    swap("jardín", `""`),
		"line 2: name is in typographic quotes":                                    swap("jardín", "“a”"),
		"line 2: name starts with !":                                               swap("jardín", "!ENV a"),
		"line 1: the file must hold keys":                                          "just words",
		"line 1: the file is empty":                                                "# nothing\n",
		"line 1: the file is larger than 1 MiB":                                    sample + strings.Repeat("#", MaxBytes),
		"line 9: a second YAML document":                                           sample + "---\nname: x\n",
		"line 5: the line is indented with a tab":                                  swap("    rows", "\trows"),
		"line 5: the line is indented with no-break":                               swap("    rows", "\u00a0\u00a0\u00a0\u00a0rows"),
		"line 5: a no-break or other special space follows":                        swap("rows: ", "rows:\u00a0"),
		"line 1: the line is a Markdown fence":                                     "```yaml\n" + sample + "```\n",
		"line 2: the text is not UTF-8":                                            swap("í", "\xed"),
		"line 1: the text is not UTF-8":                                            inUTF16(sample, binary.LittleEndian),
		"line 7: this is not valid YAML (did not find expected '-' indicator)":     swap("    water", "   water"),
		"line 4: this is not valid YAML (unknown anchor)":                          swap("leek", "*leek"),
		"line 5: this is not valid YAML (found unexpected end of stream)":          swap("1_000", "'1"),
		"line 2: merges with << are more than 16 deep, or circular":                "beds:\n- &a {<<: *a}\n",
		"aliases make the file larger than 16 MiB":                                 "beds: [&b {plants: [&p x" + strings.Repeat(", *p", 2000) + "]}" + strings.Repeat(", *b", 2000) + "]",
		"this is not valid YAML (exceeded max depth":                               "beds: " + strings.Repeat("[", 20000),
	} {
		_, _, err := read(text)
		require.ErrorContains(t, err, want)
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for _, text := range []string{
		"name: *hunter2", "name: !hunter2 x", "name: !!int hunter2", "name: 'hunter2", "name: @hunter2", "name: {hunter2}", "hunter2",
		"a://b:hunter2@c: x", "{name: a,hunter2,b}", "{name: a,hunter2,hunter2}", "name a:hunter2: x", "beds: hunter2",
		"beds: [{rows: hunter2}]", "beds: [{water_every: hunter2}]", "? [hunter2]\n: x", "<<: hunter2", `name: "\hunter2"`,
	} {
		_, _, err := read(text)
		require.Error(t, err, text)
		require.NotContains(t, err.Error(), "unter2", text)
	}
}
