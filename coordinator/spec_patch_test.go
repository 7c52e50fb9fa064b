package coordinator

import (
	"regexp"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const commentedStart = `# The shop.
lake: {warehouse: lake}
pipelines:
  - name: shop   # ours
    source:
      mysql: mysql://weir:hunter2@db:3306 # secret
      tables: ["shop.*"]
`

const commentedEnd = `
  # Another team's.
  - {name: other, source: {mysql: "mysql://weir@db", tables: [other.a]}}
# The end.
`

var commentedRules = []string{
	"",
	"    tables: []\n",
	"    tables:\n      # All.\n      - match: shop.*\n        steps: [drop: [x]] # never\n\n    commit_interval: 60s\n",
	"    tables:\n    - match: shop.orders\n      steps:\n      # First.\n      - drop: [x]\n      -\n        filter: |\n          a > 0\n    # Users.\n    - match: shop.users\n",
	"    tables: [{match: shop.orders, steps: [drop: [x]]}] # short\n",
	"    tables:\n      - {match: shop.orders, steps: [drop: [x], route: [{into: shop.all}]]} # routed\n",
	"    tables:\n      - match: shop.orders # bare\n        mode: mirror\n",
}

func editOrders(t *testing.T, file string) (before Pipeline, patched string) {
	t.Helper()
	before = mustParse(t, file).Pipelines[0]
	spec, err := before.edited(Edit{
		Table: cdc.TableName{Namespace: "shop", Name: "orders"},
		First: []steps.Step{{Default: map[string]string{"note": "${HOME}"}}}, Steps: []steps.Step{{Compute: map[string]string{"a": "id >= 5 ? a / 100 : a"}}},
	})
	require.NoError(t, err)
	patched, err = withVersion([]byte(file), "weir.yaml", "shop", spec)
	require.NoError(t, err, file)
	return before, patched
}

func stepsFor(t *testing.T, p Pipeline, table string) []steps.Step {
	t.Helper()
	program, err := p.program()
	require.NoError(t, err)
	if program.Steps == nil {
		return nil
	}
	return program.Steps(cdc.TableName{Namespace: "shop", Name: table})
}

func TestAnEditConcernsOneTableAndItsPatchKeepsTheFile(t *testing.T) {
	for _, rules := range commentedRules {
		for _, file := range []string{commentedStart + rules + commentedEnd, strings.TrimSpace(commentedStart + rules), strings.ReplaceAll(commentedStart+rules, "\n", "\r\n")} {
			before, patched := editOrders(t, file)
			after := mustParse(t, patched).Pipelines[0]
			require.Equal(t, stepsFor(t, before, "users"), stepsFor(t, after, "users"))
			made := stepsFor(t, after, "orders")
			require.Len(t, made, len(stepsFor(t, before, "orders"))+2)
			require.Equal(t, "${HOME}", made[0].Default["note"])
			if made[len(made)-1].Route != nil {
				made = made[:len(made)-1]
			}
			require.Equal(t, "id >= 5 ? a / 100 : a", made[len(made)-1].Compute["a"])

			comments := regexp.MustCompile(`#[^\r\n]*`)
			require.Equal(t, comments.FindAllString(file, -1), comments.FindAllString(patched, -1), patched)
			require.Contains(t, patched, "hunter2")
			require.Equal(t, strings.Contains(file, "\r"), strings.Count(patched, "\r") == strings.Count(patched, "\n"))
			if !strings.Contains(rules, "tables: [") && !strings.Contains(rules, "- {") && strings.HasSuffix(file, "\n") {
				require.NotRegexp(t, `\n-`, udiff.Unified("a", "b", file, patched), "it only has to add lines")
			}
		}
	}
}

func TestAnyVersionCanBePatchedIntoAnyFile(t *testing.T) {
	var files []string
	for _, rules := range commentedRules {
		_, patched := editOrders(t, commentedStart+rules+commentedEnd)
		files = append(files, commentedStart+rules+commentedEnd, patched)
	}
	for _, file := range files {
		for _, other := range files {
			wanted := mustParse(t, other).Pipelines[0].spec
			patched, err := withVersion([]byte(file), "weir.yaml", "shop", wanted)
			require.NoError(t, err, "from\n%s\nto\n%s", file, other)
			require.JSONEq(t, string(wanted), string(mustParse(t, patched).Pipelines[0].spec))
			require.True(t, strings.HasPrefix(patched, commentedStart) && strings.HasSuffix(patched, commentedEnd), patched)
		}
	}
}

func FuzzPatch(f *testing.F) {
	for i, rules := range commentedRules {
		f.Add(commentedStart+rules+commentedEnd, commentedStart+commentedRules[(i+1)%len(commentedRules)])
	}
	f.Fuzz(func(t *testing.T, file, other string) {
		drafts, err := parseDrafts([]byte(other), &Config{}, "other")
		if err != nil || len(drafts) == 0 {
			return
		}
		if patched, err := withVersion([]byte(file), "file", drafts[0].Name, drafts[0].spec); err == nil {
			again, err := withVersion([]byte(patched), "file", drafts[0].Name, drafts[0].spec)
			require.NoError(t, err)
			require.Equal(t, patched, again)
		}
	})
}
