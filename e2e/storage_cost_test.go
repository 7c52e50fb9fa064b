package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir/weir/coordinator"
)

// TestLakeRequestsOfACommit counts operations, each of which is one request while files are small.
func TestLakeRequestsOfACommit(t *testing.T) {
	// The first commits delete nothing, since old metadata is kept for a while.
	const warmUp, measured = 55, 40
	l := inS3(startMinIO(t)).withSQLite(t)
	d := sharedServer(t).createDatabase(t, fmt.Sprintf("CREATE TABLE stock (id INT PRIMARY KEY, count INT); INSERT INTO stock %s i, 0 FROM n", series(200)))
	n := l.newNode(t, d, settings{chunkRows: 1000})
	n.catchUp(t)

	var mutex sync.Mutex
	counts, published := map[string]float64{}, 0
	count := func(operation, _ string, do func() error) error {
		err := do()
		mutex.Lock()
		defer mutex.Unlock()
		if published >= warmUp && published < warmUp+measured {
			counts[operation]++
		}
		if operation == "copy" && err == nil { // Only publishing copies a file.
			published++
		}
		return err
	}
	n.runHere(t, func(config *coordinator.Config) { config.Lake.Intercept = count })
	for commit := range warmUp + measured {
		d.run(t, fmt.Sprint("UPDATE stock SET count = count + 1 WHERE id = ", commit+1))
		await(t, func() error {
			mutex.Lock()
			defer mutex.Unlock()
			if published <= commit {
				return errors.New("the update is not published")
			}
			return nil
		})
	}
	mutex.Lock()
	defer mutex.Unlock()
	for _, operation := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%-16s %5.1f a commit", operation, counts[operation]/measured)
	}
	assert.LessOrEqual(t, (counts["write"]+counts["copy"])/measured, 20.0)
	assert.LessOrEqual(t, (counts["open"]+counts["read"])/measured, 30.0)
}
