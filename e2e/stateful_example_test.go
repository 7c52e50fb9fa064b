package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// fleet is the set-up of docs/example-fleet.md, in a database and a topic of the test's own.
type fleet struct {
	database
	topic *kafkaTopic
	page  string
}

func newFleet(t *testing.T, partitions int32) *fleet {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", "docs", "example-fleet.md"))
	require.NoError(t, err)
	f := &fleet{database: sharedServer(t).createDatabase(t, ""), topic: kafkaFor(t).createTopic(t, partitions), page: string(page)}
	f.run(t, f.block(t, "sql"))
	return f
}

// block returns the page's one block of a language.
func (f *fleet) block(t *testing.T, language string) string {
	t.Helper()
	found := regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(f.page, -1)
	require.Len(t, found, 1, language)
	return f.own(found[0][1])
}

func (f *fleet) own(text string) string { return strings.ReplaceAll(text, "fleet.", f.name+".") }

// config returns the page's file with some pairs of old and new text replaced.
func (f *fleet) config(t *testing.T, edits ...string) string {
	t.Helper()
	text := f.block(t, "yaml")
	for edit := range slices.Chunk(edits, 2) {
		require.Contains(t, text, f.own(edit[0]))
		text = strings.Replace(text, f.own(edit[0]), f.own(edit[1]), 1)
	}
	return text
}

func (f *fleet) newNode(t *testing.T, config string) *node {
	t.Helper()
	n := &node{dir: t.TempDir(), address: freeAddress(t), env: []string{"MYSQL_URL=mysql://root@" + f.server.Addr, "KAFKA=" + f.topic.address, "TOPIC=" + f.topic.name}}
	n.warehouse = filepath.Join(n.dir, "lake")
	n.writeConfig(t, config)
	return n
}

func (n *node) writeConfig(t *testing.T, config string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "weir.yaml"), fmt.Appendf(nil, "listen: %s\n%s", n.address, config), 0o600))
}

// result returns the page's table of violations, with its rows as [lakeTable.lines] has them.
func (f *fleet) result() (columns, rows []string) {
	_, section, _ := strings.Cut(f.page, "## The result")
	for text := range strings.Lines(section) {
		if cells := strings.Split(strings.Trim(text, "| \n"), " | "); strings.HasPrefix(text, "| ") && columns == nil {
			columns = cells
		} else if strings.HasPrefix(text, "| ") {
			rows = append(rows, strings.Join(cells, " "))
		}
	}
	return columns, rows
}

func TestFleetExample(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	f.topic.produce(t, 0, strings.Split(strings.TrimSpace(f.block(t, "json")), "\n")...)
	n := f.newNode(t, f.config(t))
	var shown string
	for command := range strings.Lines(f.block(t, "sh")) {
		shown = n.succeed(t, strings.Fields(command)[1:]...)
	}
	require.Contains(t, shown, "idling")

	columns, rows := f.result()
	violations := n.read(t, f.database, "violations")
	require.Len(t, rows, 3)
	require.Equal(t, rows, violations.lines(columns...))

	first := violations.lines("vehicle_id", "policy_id", "_weir_inputs")[0]
	for offset, named := range []bool{true, false, true, true, false} {
		require.Equal(t, named, strings.Contains(first, fmt.Sprintf(`%s/0@%d"`, f.topic.name, offset)), "offset %d in %s", offset, first)
	}
	require.Contains(t, first, f.own("fleet.policies"))
}
