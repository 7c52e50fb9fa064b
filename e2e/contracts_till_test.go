package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const firstSales = 3000

// till is a table of sales under enforcement, whose right amounts follow from their ids.
type till struct {
	database
	node *node
	// last is the highest id, and firstInCents that of the first sale whose amount is in cents, or 0.
	last, firstInCents atomic.Int64
	inCents            atomic.Bool
	audited            map[int64]bool
}

func dollarsOf(id int64) string {
	cents := 300 + id*7919%997*(id*31%41+3)
	return fmt.Sprintf("%d.%02d", cents/100, cents%100)
}

func openTill(t *testing.T, contracts string) *till {
	t.Helper()
	s := &till{audited: map[int64]bool{}}
	s.database = sharedServer(t).createDatabase(t, `CREATE TABLE sales (id INT PRIMARY KEY, amount DECIMAL(12,2), tax DECIMAL(12,2), visits INT);`+s.sell(firstSales))
	s.node = newNode(t, s.database, settings{chunkRows: 1000, pipelineKeys: []string{
		"# Nothing wrong may reach the dashboards.", "contracts: {enforce: true, deadline: 1s" + contracts + "}",
	}})
	s.node.catchUp(t)
	return s
}

// sell returns the statement that adds some sales. Their tax stays in dollars.
func (s *till) sell(count int) string {
	unit := ""
	if s.inCents.Load() {
		unit = " * 100"
		s.firstInCents.CompareAndSwap(0, s.last.Load()+1)
	}
	var rows []string
	for range count {
		id := s.last.Add(1)
		rows = append(rows, fmt.Sprintf("(%d, %s%s, %[2]s * 0.19, %[4]d)", id, dollarsOf(id), unit, id%5))
	}
	return "INSERT INTO sales VALUES " + strings.Join(rows, ", ")
}

// keepSelling also touches old sales, whose amounts stay as they were.
func (s *till) keepSelling(t *testing.T) (stop func()) {
	t.Helper()
	draw := seeded(t)
	return s.keepWriting(t, func() []string {
		return []string{"BEGIN", s.sell(3), fmt.Sprint("UPDATE sales SET visits = (visits + 1) % 5 WHERE id = ", 1+draw.Int64N(s.last.Load())), "COMMIT"}
	})
}

// audit requires that no snapshot that main has ever had shows a wrong amount.
func (s *till) audit(t *testing.T) {
	t.Helper()
	shown := s.node.read(t, s.database, "sales").Shown
	require.NotEmpty(t, shown)
	for _, snapshot := range shown {
		if s.audited[snapshot] {
			continue
		}
		for _, row := range s.node.readAt(t, s.database, "sales", snapshot).lines("id", "amount") {
			text, amount, _ := strings.Cut(row, " ")
			id, err := strconv.ParseInt(text, 10, 64)
			require.NoError(t, err)
			require.Equal(t, dollarsOf(id), amount, "sale %d in snapshot %d", id, snapshot)
		}
		s.audited[snapshot] = true
	}
}

// complete says how main differs from the source, apart from the amounts.
func (s *till) complete(t *testing.T) error {
	t.Helper()
	var sold []string
	for _, row := range s.server.query(t, "SELECT id, tax, visits FROM "+s.name+".sales") {
		sold = append(sold, line(row))
	}
	shown := s.node.read(t, s.database, "sales").lines("id", "tax", "visits")
	return expect(slices.Equal(slices.Sorted(slices.Values(sold)), shown), fmt.Sprintf("main has %d rows, and they are not the source's %d", len(shown), len(sold)))
}

// breach is the part of `weir review show --json` that tests look at.
type breach struct {
	ID, Subject string
	Proposal    struct {
		Sure               bool
		Evidence, Cautions []string
		Edit               struct {
			Steps []struct{ Compute map[string]string }
		}
	}
}

func (n *node) openReviews(t *testing.T) (open []breach) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(n.succeed(t, "review", "list", "--json")), &open))
	return open
}

// breach requires that there is one.
func (s *till) breach(t *testing.T) (shown breach) {
	t.Helper()
	open := s.node.openReviews(t)
	require.Len(t, open, 1)
	require.Equal(t, "contract", open[0].Subject)
	require.NoError(t, json.Unmarshal([]byte(s.node.succeed(t, "review", "show", open[0].ID, "--json")), &shown))
	return shown
}

// catchUpHeld requires that a run ends with the table held.
func (s *till) catchUpHeld(t *testing.T) breach {
	t.Helper()
	require.Contains(t, s.node.fail(t, "run", "--until-caught-up"), "weir review show")
	return s.breach(t)
}

// patchFile applies a patch as a person would, and returns the file.
func (n *node) patchFile(t *testing.T, patch string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "git", "apply")
	command.Dir, command.Stdin = n.dir, strings.NewReader(patch)
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s\n%s", said, patch)
	file, err := os.ReadFile(filepath.Join(n.dir, "weir.yaml"))
	require.NoError(t, err)
	return string(file)
}
