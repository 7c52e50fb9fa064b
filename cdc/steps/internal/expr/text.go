package expr

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/weir/weir/cdc"
)

func textFunctions() map[string]function {
	all := map[string]function{
		"lower":         takes(1, 1, ofString(strings.ToLower)),
		"upper":         takes(1, 1, ofString(strings.ToUpper)),
		"matches":       takes(2, 2, matches),
		"regex.extract": takes(2, 2, extract),
		"regex.replace": takes(3, 3, replaceMatches),
	}
	for _, name := range []string{
		"contains", "startsWith", "endsWith", "charAt", "indexOf", "lastIndexOf", "lowerAscii", "upperAscii",
		"replace", "split", "join", "substring", "trim", "reverse", "base64.encode", "base64.decode",
		"math.isNaN", "math.isInf", "math.isFinite", "math.bitAnd", "math.bitOr", "math.bitXor", "math.bitNot",
	} {
		all[name] = library(name)
	}
	return all
}

func ofString(f func(string) string) function {
	return func(args []node) (node, error) {
		if args[0].of != stringType {
			return node{}, errArguments
		}
		return unary(stringType, args[0], func(text string) (string, error) { return f(text), nil })
	}
}

// ofMatches is a function of a string and a constant pattern. A search costs the
// length of the one times the size of the other, and is paid for before it starts.
func ofMatches(of cdc.Type, args []node, f func(m *machine, pattern *regexp.Regexp, cost int, args []any) (any, error)) (node, error) {
	for _, arg := range args {
		if arg.of != stringType {
			return node{}, errArguments
		}
	}
	text, err := literal[string](args[1], "a regular expression")
	if err != nil {
		return node{}, err
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return node{}, problemf("write RE2 syntax, in a raw string such as r'\\d+'", "%v", err)
	}
	tree, _ := syntax.Parse(text, syntax.Perl) // It has just compiled.
	program, _ := syntax.Compile(tree.Simplify())
	return strict(of, func(m *machine, args []any) (any, error) {
		cost := 1 + len(args[0].(string))*len(program.Inst)/bytesPerCost
		if err := m.spend(cost); err != nil {
			return nil, err
		}
		return f(m, pattern, cost, args)
	}, args...)
}

func matches(args []node) (node, error) {
	return ofMatches(booleanType, args, func(_ *machine, pattern *regexp.Regexp, _ int, args []any) (any, error) {
		return pattern.MatchString(args[0].(string)), nil
	})
}

// extract yields the first group of the first match, or all of it if there is no group.
func extract(args []node) (node, error) {
	return ofMatches(stringType, args, func(_ *machine, pattern *regexp.Regexp, _ int, args []any) (any, error) {
		text, group := args[0].(string), 2*min(1, pattern.NumSubexp())
		if at := pattern.FindStringSubmatchIndex(text); at != nil && at[group] >= 0 {
			return text[at[group]:at[group+1]], nil
		}
		return nil, nil
	})
}

// replaceMatches takes \1 to \9 in the replacement for groups, and \0 for the match.
func replaceMatches(args []node) (node, error) {
	return ofMatches(stringType, args, func(m *machine, pattern *regexp.Regexp, cost int, args []any) (any, error) {
		text, replacement := args[0].(string), args[2].(string)
		// Finding each match may take a search to the end of the text.
		found := pattern.FindAllStringSubmatchIndex(text, m.budget/cost+1)
		if err := m.spend(len(found) * (cost + len(replacement))); err != nil {
			return nil, err
		}
		var out []byte
		end := 0
		for _, at := range found {
			out, end = append(out, text[end:at[0]]...), at[1]
			for rest := replacement; rest != ""; {
				piece := rest[:1]
				if rest = rest[1:]; piece == `\` {
					escaped := cmp.Or(rest, " ")[0]
					switch group := 2 * int(escaped-'0'); {
					case escaped == '\\':
					case escaped-'0' > 9 || group >= len(at):
						return nil, noResult("regex.replace")
					default:
						piece = text[max(0, at[group]):max(0, at[group+1])]
					}
					rest = rest[1:]
				}
				if err := m.spend(len(piece) / bytesPerCost); err != nil {
					return nil, err
				}
				out = append(out, piece...)
			}
		}
		return string(append(out, text[end:]...)), nil
	})
}
