package lake_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
)

// needPython skips a test without pyiceberg, or fails it under CI=true.
func needPython(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath(os.Getenv("WEIR_PYTHON")); err != nil {
		const missing = "$WEIR_PYTHON names no Python with pyiceberg; `make test` installs one"
		require.NotEqual(t, "true", os.Getenv("CI"), missing)
		t.Skip("SKIPPED: " + missing)
	}
}

func (r *rig) peer(action string, more ...string) []byte {
	r.t.Helper()
	var complaints bytes.Buffer
	command := exec.CommandContext(r.t.Context(), os.Getenv("WEIR_PYTHON"), append([]string{"testdata/peer.py", action, r.warehouse}, more...)...)
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(r.t, err, complaints.String())
	return output
}

// reading is a read by pyiceberg, and what it should find.
type reading struct {
	Table    string   `json:"table"`
	Columns  []string `json:"columns"`
	Snapshot int64    `json:"snapshot,omitempty"`
	Branch   string   `json:"branch,omitempty"`
	Where    string   `json:"where,omitempty"`
	want     []string
}

func (r *rig) expectOfPeer(readings ...reading) {
	r.t.Helper()
	requests, err := json.Marshal(readings)
	require.NoError(r.t, err)
	var found [][]string
	require.NoError(r.t, json.Unmarshal(r.peer("read", string(requests)), &found))
	for i, reading := range readings {
		assert.ElementsMatch(r.t, reading.want, found[i], "%s %s", reading.Table, reading.Where)
	}
}

func TestPyicebergSeesTheModelsRows(t *testing.T) {
	needPython(t)
	t.Parallel()
	r := newRig(t)
	var readings []reading
	for name, m := range modes() {
		all := history(m, 77, 30)
		last := all[len(all)-1]
		for _, version := range []int{0, 2, 3} {
			r.name.Name, r.layout = fmt.Sprint(name, version), lake.Layout{FormatVersion: version}
			r.play(all, schedule{100, 5, 1 << 30, version > 0}, rand.New(rand.NewPCG(uint64(len(name)), uint64(version))))
			readings = append(readings, reading{Table: r.name.Name, Columns: namesOf(last.schema), want: linesOf(imagesFrom(t, last.schema, last.rows).Columns)})
		}
	}

	r.layout = lake.Layout{}
	r.name.Name = "bounds"
	narrow, long := simple(), strings.Repeat("z", 5000)
	wide := altered(narrow, func(s *cdc.Schema) { s.Columns[0] = column(colID, "n", cdc.Long) })
	r.publish(r.upserts(1, narrow, "-7|a", "2|"+long), r.upserts(2, wide, "5000000000|b"))
	for where, want := range map[string][]string{"n < 0": {"-7"}, "n > 1": {"2", "5000000000"}, "tag > 'y'": {"2"}, "tag = 'a'": {"-7"}} {
		readings = append(readings, reading{Table: "bounds", Columns: []string{"n"}, Where: where, want: want})
		assert.ElementsMatch(t, want, r.scan(lake.ScanOptions{Columns: []string{"n"}, Filter: where}), where)
	}
	r.expectOfPeer(readings...)
}
