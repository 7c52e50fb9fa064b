package shape

import (
	"errors"
	"strings"

	"github.com/weir/weir/cdc"
)

// Path leads to a field by its names in the records. It is written as in items[].price, where []
// is a list's element or a map's value, with backticks around a name that is empty or holds any of .[`
type Path []Step

// Step is a name, or else goes Inside a list or a map.
type Step struct {
	Name   string
	Inside bool
}

// ParsePath is the inverse of [Path.String].
func ParsePath(text string) (path Path, _ error) {
	for more := true; more; {
		name, rest, ok := cutName(text)
		path = append(path, Step{Name: name})
		for ; strings.HasPrefix(rest, "[]"); rest = rest[2:] {
			path = append(path, Step{Inside: true})
		}
		if text, more = strings.CutPrefix(rest, "."); !ok || !more && rest != "" || len(path) > maxDepth {
			return nil, errors.New("a path is written as in address.zip or items[].price, with backticks around a name that holds a dot")
		}
	}
	return path, nil
}

func cutName(text string) (name, rest string, ok bool) {
	if !strings.HasPrefix(text, "`") {
		end := strings.IndexAny(text+".", ".[`")
		return text[:end], text[end:], end > 0
	}
	for i := 1; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "``") {
			i++
		} else if text[i] == '`' {
			return strings.ReplaceAll(text[1:i], "``", "`"), text[i+1:], true
		}
	}
	return "", "", false
}

func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		if i > 0 && !step.Inside {
			text.WriteByte('.')
		}
		switch {
		case step.Inside:
			text.WriteString("[]")
		case step.Name == "" || strings.ContainsAny(step.Name, ".[`"):
			text.WriteString("`" + strings.ReplaceAll(step.Name, "`", "``") + "`")
		default:
			text.WriteString(step.Name)
		}
	}
	return text.String()
}

// find returns the field at a path, or nil.
func (f *field) find(path Path) *field {
	for _, step := range path {
		switch {
		case f == nil:
			return nil
		case step.Inside && (f.Kind == cdc.List || f.Kind == cdc.Map):
			f = f.inner()
		case !step.Inside && f.Kind == cdc.Struct:
			f = f.member(step.Name)
		default:
			return nil
		}
	}
	return f
}
