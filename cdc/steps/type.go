package steps

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/steps/internal/expr"
)

const (
	maxTypeBytes = 16 << 10
	maxTypeDepth = expr.MaxTypeDepth
)

// ParseType is the inverse of [cdc.Type.String]. The ids of nested fields are 0.
// A field's name ends at the first colon.
func ParseType(text string) (cdc.Type, error) {
	if len(text) > maxTypeBytes || !utf8.ValidString(text) {
		return cdc.Type{}, fmt.Errorf("a type is at most %d bytes of UTF-8", maxTypeBytes)
	}
	p := typeParser{rest: text}
	t, err := p.parse(0)
	if err == nil && strings.TrimSpace(p.rest) != "" {
		return cdc.Type{}, p.expected("the end")
	}
	return t, err
}

type typeParser struct{ rest string }

func (p *typeParser) skip(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return found
}

func (p *typeParser) expected(what string) error {
	if rest := strings.TrimSpace(p.rest); rest != "" {
		return fmt.Errorf("the type has %.20q in place of %s", rest, what)
	}
	return fmt.Errorf("the type ends before %s", what)
}

func (p *typeParser) word() (word string) {
	p.rest = strings.TrimSpace(p.rest)
	end := strings.IndexAny(p.rest+" ", "<>(), \t\r\n")
	word, p.rest = p.rest[:end], p.rest[end:]
	return word
}

func (p *typeParser) parse(depth int) (cdc.Type, error) {
	word := p.word()
	switch t := (cdc.Type{Kind: cdc.Kind(strings.ToLower(word))}); {
	case word == "":
		return cdc.Type{}, p.expected("a type's name")
	case t.Kind == cdc.Decimal:
		return p.decimal()
	case t.Nested() && depth == maxTypeDepth:
		return cdc.Type{}, fmt.Errorf("the type is nested more than %d deep", maxTypeDepth)
	case t.Nested():
		return p.nested(t.Kind, depth+1)
	case t.Arrow() == nil:
		return cdc.Type{}, fmt.Errorf("%q is not a type", word)
	default:
		return t, nil
	}
}

func (p *typeParser) decimal() (cdc.Type, error) {
	number := func(before string) int {
		if p.skip(before) {
			if n, err := strconv.Atoi(p.word()); err == nil {
				return n
			}
		}
		return -1
	}
	t := cdc.Type{Kind: cdc.Decimal, Precision: number("("), Scale: number(",")}
	if !p.skip(")") || t.Precision < 1 || t.Precision > values.MaxPrecision || t.Scale < 0 || t.Scale > t.Precision {
		return cdc.Type{}, errors.New("a decimal is written decimal(P,S), with P from 1 to 38 and S from 0 to P")
	}
	return t, nil
}

func (p *typeParser) nested(kind cdc.Kind, depth int) (cdc.Type, error) {
	if !p.skip("<") {
		return cdc.Type{}, p.expected("<")
	}
	names := map[cdc.Kind][]string{cdc.List: {"element"}, cdc.Map: {"key", "value"}}[kind]
	var fields []cdc.Column
	for more := true; more; {
		var field cdc.Column
		var err error
		if kind != cdc.Struct {
			field.Name = names[len(fields)]
		} else if field.Name, err = p.fieldName(fields); err != nil {
			return cdc.Type{}, err
		}
		if field.Type, err = p.parse(depth); err != nil {
			return cdc.Type{}, err
		}
		fields = append(fields, field)
		more = len(fields) != len(names) && p.skip(",")
	}
	switch {
	case len(fields) < len(names):
		return cdc.Type{}, p.expected("a comma")
	case !p.skip(">"):
		return cdc.Type{}, p.expected(">")
	case kind == cdc.Map && fields[0].Type.Nested():
		return cdc.Type{}, errors.New("a map's key cannot be a struct, a list or a map")
	}
	return cdc.Type{Kind: kind, Fields: cdc.FieldsOf(fields...)}, nil
}

func (p *typeParser) fieldName(earlier []cdc.Column) (string, error) {
	name, rest, found := strings.Cut(p.rest, ":")
	if name = strings.TrimSpace(name); !found || name == "" || strings.ContainsAny(name, "<>,") {
		return "", p.expected("a field, as name: type")
	}
	if slices.ContainsFunc(earlier, func(c cdc.Column) bool { return sameName(c.Name, name) }) {
		return "", fmt.Errorf("a struct has the field %q twice", name)
	}
	p.rest = rest
	return name, nil
}
