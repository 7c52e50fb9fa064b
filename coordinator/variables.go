package coordinator

import (
	"regexp"
	"strings"

	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const variableReference = `\$\{[A-Za-z_][A-Za-z0-9_]*\}`

var (
	// dollarBrace matches an escape, a reference, or the start of a broken one.
	dollarBrace    = regexp.MustCompile(`\$\$\{|` + variableReference + `|\$\{`)
	onlyReferences = regexp.MustCompile(`^(` + variableReference + `)+$`)
)

// expandVariables replaces each ${NAME} by its value, which is not expanded again, and $${ by ${.
func expandVariables(text string, lookup func(string) (string, bool)) (string, error) {
	var expanded strings.Builder
	done := 0
	for _, span := range dollarBrace.FindAllStringIndex(text, -1) {
		expanded.WriteString(text[done:span[0]])
		done = span[1]
		switch match := text[span[0]:span[1]]; match {
		case "$${":
			expanded.WriteString("${")
		case "${":
			return "", &strictyaml.Error{
				Cause:  "${ does not start a variable's name in braces",
				Remedy: "write ${NAME}, with only letters, digits and _ and no default, or $${ for the characters themselves",
			}
		default:
			name := match[2 : len(match)-1]
			value, ok := lookup(name)
			if !ok {
				return "", &strictyaml.Error{Cause: "the environment variable " + name + " is not set", Remedy: "export it before starting Weir"}
			}
			expanded.WriteString(value)
		}
	}
	return expanded.String() + text[done:], nil
}
