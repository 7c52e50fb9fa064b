package worker

import (
	"context"
	"sync"
	"syscall"
	"time"
)

// budget makes maintenance rest in proportion to its work. It is safe for concurrent use.
type budget struct {
	Maintenance

	mu sync.Mutex
	// paidAt is when the work so far is paid for.
	paidAt time.Time
}

// cost returns the time that some work has to be spread over.
func (b *budget) cost(cpu time.Duration, bytes int64) (cost time.Duration) {
	if b.CPUShare > 0 {
		cost = time.Duration(float64(cpu) / b.CPUShare)
	}
	if b.BytesPerSecond > 0 {
		cost = max(cost, time.Duration(float64(bytes)/float64(b.BytesPerSecond)*float64(time.Second)))
	}
	return cost
}

// spend charges for work that began at a time. Rest before that is not saved up.
func (b *budget) spend(began time.Time, cpu time.Duration, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paidAt.Before(began) {
		b.paidAt = began
	}
	b.paidAt = b.paidAt.Add(b.cost(cpu, bytes))
}

func (b *budget) wait(ctx context.Context) error {
	b.mu.Lock()
	rest := time.Until(b.paidAt)
	b.mu.Unlock()
	if rest <= 0 {
		return ctx.Err()
	}
	return sleep(ctx, rest)
}

// meter measures one goroutine's work. Go does not count CPU time by goroutine, so it goes
// by the lesser of two bounds: the time that has passed, and the process's CPU time.
type meter struct {
	budget *budget
	since  time.Time
	cpu    time.Duration
}

func (b *budget) meter() *meter { return &meter{b, time.Now(), processCPU()} }

// charge spends what has been used since the last charge or rest.
func (m *meter) charge(bytes int64) {
	before := *m
	*m = *m.budget.meter()
	m.budget.spend(before.since, min(m.since.Sub(before.since), m.cpu-before.cpu), bytes)
}

// rest charges, and waits until all is paid for.
func (m *meter) rest(ctx context.Context, bytes int64) error {
	m.charge(bytes)
	err := m.budget.wait(ctx)
	*m = *m.budget.meter()
	return err
}

func processCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
