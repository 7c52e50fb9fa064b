package coordinator

import (
	"math"
	"sync"
	"time"

	"github.com/weir/weir/coordinator/internal/worker"
)

// loadMemory is long beside a commit interval, so that a burst moves no task.
const loadMemory = time.Minute

// meter keeps a moving average of a task's rows a second.
type meter struct {
	mu      sync.Mutex
	at      time.Time
	rows    int64
	average float64
}

// startAt goes on from what the task's last owner measured.
func (m *meter) startAt(now time.Time, rate int64) { m.at, m.average = now, float64(rate) }

// rate leaves out the rows of snapshots, which pass.
func (m *meter) rate(now time.Time, totals worker.Totals) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if passed, rows := now.Sub(m.at).Seconds(), totals.Inserts+totals.Updates+totals.Deletes+totals.DeadLetters; passed >= 1 {
		m.average += (1 - math.Exp(-passed/loadMemory.Seconds())) * (float64(rows-m.rows)/passed - m.average)
		m.at, m.rows = now, rows
	}
	return int64(math.Round(m.average))
}
