// Package strictyaml reads a YAML file that a person wrote into a struct, and refuses whatever the
// struct has no place for. Its errors give the line and the remedy. They never quote a value,
// since any value may be a secret.
package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// Error is a fault at one line of a file.
type Error struct {
	Line   int
	Cause  string
	Remedy string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s; %s", e.Line, e.Cause, e.Remedy) }

// parse returns the root of the file's only document.
func parse(data []byte) (*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, &Error{1, "the file is larger than 1 MiB", "check that it is the right file"}
	}
	lines, err := textLines(data)
	if err != nil {
		return nil, err
	}
	roots, err := documents(lines)
	switch {
	case err != nil:
		return nil, syntaxError(lines, err)
	case len(roots) == 0:
		return nil, &Error{1, "the file is empty", "check that it is the right file, and was saved"}
	case len(roots) > 1:
		return nil, &Error{roots[1].Line, "a second YAML document starts here", "join the two, without the --- between them"}
	}
	return roots[0], nil
}

var specialSpaceAfterKey = regexp.MustCompile(`^(- +)?\w+:[^\PZ ]`)

// textLines undoes what editors do: byte order marks, UTF-16 and other line endings.
func textLines(data []byte) ([]string, error) {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		var err error
		if data, err = textunicode.UTF16(textunicode.BigEndian, textunicode.ExpectBOM).NewDecoder().Bytes(data); err != nil {
			return nil, &Error{1, "the file is damaged UTF-16", "save it as UTF-8"}
		}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, &Error{i + 1, "the text is not UTF-8", "save the file as UTF-8"}
		}
		content := strings.TrimLeftFunc(line, unicode.IsSpace)
		indent := line[:len(line)-len(content)]
		switch {
		case content == "" || content[0] == '#' && strings.Trim(indent, " ") != "":
			lines[i] = content // What comes before nothing, or before a comment, has no meaning.
		case strings.Trim(indent, " \t") != "":
			return nil, &Error{i + 1, "the line is indented with no-break or other special spaces", "indent it with plain spaces"}
		case specialSpaceAfterKey.MatchString(content):
			return nil, &Error{i + 1, "a no-break or other special space follows the key", "put a plain space there"}
		case strings.HasPrefix(line, "```"):
			return nil, &Error{i + 1, "the line is a Markdown fence", "remove it, and the one that goes with it"}
		}
	}
	return lines, nil
}

// documents returns the roots of the first two documents that are not empty.
func documents(lines []string) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n") + "\n"))
	var roots []*yaml.Node
	for len(roots) < 2 {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, slices.DeleteFunc(document.Content, isNull)...)
	}
	return roots, nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// The parser's errors are only text: a line, which is dropped here, and a fixed phrase. One phrase
// quotes an anchor's name, which is what a password that starts with * looks like.
var syntaxErrorNoise = regexp.MustCompile(`^yaml: (line \d+: )?| '.*' referenced`)

// syntaxError finds the first line with which the file fails as it does. The parser's own number
// is often that of the enclosing block, or missing.
func syntaxError(lines []string, err error) *Error {
	index := sort.Search(len(lines)-1, func(last int) bool {
		_, partErr := documents(lines[:last+1])
		return partErr != nil && partErr.Error() == err.Error()
	})
	if strings.HasPrefix(strings.TrimLeft(lines[index], " "), "\t") {
		return &Error{index + 1, "the line is indented with a tab, which YAML forbids", "indent it with spaces"}
	}
	return &Error{
		index + 1,
		"this is not valid YAML (" + syntaxErrorNoise.ReplaceAllString(err.Error(), "") + ")",
		"check the indentation and the space after each colon, and put 'quotes' around a value that holds * { [ or #",
	}
}
