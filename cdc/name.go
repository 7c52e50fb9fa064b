package cdc

import (
	"cmp"
	"fmt"
	"strings"
)

// TableName names a table in a source and in the lake.
type TableName struct {
	Namespace string
	Name      string
}

// ParseTableName reads "namespace.name". A part that holds a dot or a backtick
// is written in backticks, as in MySQL.
func ParseTableName(text string) (TableName, error) {
	namespace, rest, ok := cutNamePart(text)
	if ok && strings.HasPrefix(rest, ".") {
		if name, rest, ok := cutNamePart(rest[1:]); ok && rest == "" {
			return TableName{namespace, name}, nil
		}
	}
	return TableName{}, fmt.Errorf("%q is not a table name: write database.table, with backticks around a part that holds a dot", text)
}

func cutNamePart(text string) (part, rest string, ok bool) {
	if !strings.HasPrefix(text, "`") {
		end := strings.IndexAny(text, ".`")
		if end < 0 {
			end = len(text)
		}
		return text[:end], text[end:], end > 0
	}
	for i := 1; i < len(text); i++ {
		if text[i] != '`' {
			continue
		}
		if !strings.HasPrefix(text[i+1:], "`") {
			return strings.ReplaceAll(text[1:i], "``", "`"), text[i+1:], i > 1
		}
		i++
	}
	return "", "", false
}

// String is the inverse of [ParseTableName].
func (n TableName) String() string {
	return quoteNamePart(n.Namespace) + "." + quoteNamePart(n.Name)
}

func quoteNamePart(part string) string {
	if !strings.ContainsAny(part, ".`") {
		return part
	}
	return "`" + strings.ReplaceAll(part, "`", "``") + "`"
}

// Compare orders names by namespace, then by name.
func (n TableName) Compare(other TableName) int {
	return cmp.Or(cmp.Compare(n.Namespace, other.Namespace), cmp.Compare(n.Name, other.Name))
}

// MarshalText lets a name be a JSON string or object key.
func (n TableName) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (n *TableName) UnmarshalText(text []byte) (err error) {
	*n, err = ParseTableName(string(text))
	return err
}
