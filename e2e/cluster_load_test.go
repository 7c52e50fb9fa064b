package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
)

// loadPace is the time between two transfers, and between two sends to Kafka.
const loadPace = 40 * time.Millisecond

// tableContent sums up rows in any order, as cluster_reader.py does.
type tableContent struct {
	Rows   int
	Digest uint64
}

func contentOf(cells ...any) tableContent {
	digest := sha256.Sum256([]byte(strings.TrimSpace(fmt.Sprintln(cells...))))
	return tableContent{1, new(big.Int).SetBytes(digest[:8]).Uint64()}
}

func (c tableContent) plus(other tableContent) tableContent {
	return tableContent{c.Rows + other.Rows, c.Digest + other.Digest}
}

func (c tableContent) minus(other tableContent) tableContent {
	return tableContent{c.Rows - other.Rows, c.Digest - other.Digest}
}

// sourceRecord is a workload's own account of what a table should hold. The source is some lanes, each
// of which is a sequence of steps: a server's transactions, or a partition's records.
type sourceRecord struct {
	// parse returns how many steps of some lanes a position has passed.
	parse func(position string) (steps map[int]int, err error)

	mutex sync.Mutex
	// lanes has what each has made after 0 steps, 1 step and so on.
	lanes [][]tableContent
}

// step must be called before the source can show it. It returns the number of the steps before.
func (r *sourceRecord) step(lane int, change tableContent) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	before := len(r.lanes[lane]) - 1
	r.lanes[lane] = append(r.lanes[lane], r.lanes[lane][before].plus(change))
	return before
}

func (r *sourceRecord) between(lane, from, to int) (tableContent, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if lane >= len(r.lanes) || to >= len(r.lanes[lane]) {
		return tableContent{}, fmt.Errorf("the source has never been at %d in lane %d", to, lane)
	}
	return r.lanes[lane][to].minus(r.lanes[lane][from]), nil
}

func (r *sourceRecord) opening() tableContent {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.lanes[0][0]
}

func (r *sourceRecord) total() (content tableContent) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, made := range r.lanes {
		content = content.plus(made[len(made)-1])
	}
	return content
}

func (r *sourceRecord) steps() (each []int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, made := range r.lanes {
		each = append(each, len(made)-1)
	}
	return each
}

// lastTransaction takes the GTIDs of a server that has only its own.
func lastTransaction(gtids string) (int, error) {
	return strconv.Atoi(gtids[strings.LastIndexAny(gtids, ":-")+1:])
}

// recordTransfers must be the server's only writer, so that its transactions have consecutive GTIDs.
func (b bank) recordTransfers(t *testing.T, draw *rand.Rand) (records map[string]*sourceRecord, stop func()) {
	t.Helper()
	first, err := lastTransaction(b.server.executed(t))
	assert.NoError(t, err)
	parse := func(position string) (map[int]int, error) {
		last, err := lastTransaction(position)
		return map[int]int{0: last - first}, err
	}
	var opening tableContent
	balances := map[int]int{}
	for id := 1; id <= accounts; id++ {
		balances[id], opening = openingBalance, opening.plus(contentOf(id, openingBalance))
	}
	pay := func(id, amount int) tableContent {
		balances[id] += amount
		return contentOf(id, balances[id]).minus(contentOf(id, balances[id]-amount))
	}
	owned, ledger := &sourceRecord{parse: parse, lanes: [][]tableContent{{opening}}}, &sourceRecord{parse: parse, lanes: [][]tableContent{{{}}}}
	pace := time.Tick(loadPace)
	return map[string]*sourceRecord{b.name + ".accounts": owned, b.name + ".ledger": ledger}, b.keepWriting(t, func() []string {
		<-pace
		payer, payee, amount, end := 1+draw.IntN(accounts), 1+draw.IntN(accounts), 1+draw.IntN(50), "ROLLBACK"
		if draw.IntN(20) > 0 {
			end = "COMMIT"
			owned.step(0, pay(payer, -amount).plus(pay(payee, amount)))
			ledger.step(0, contentOf(payer, payee, amount))
		}
		return transfer(payer, payee, amount, end)
	})
}

var partitionOffset = regexp.MustCompile(`/(\d+):(\d+)`)

func parseOffsets(position string) (map[int]int, error) {
	offsets := map[int]int{}
	for _, match := range partitionOffset.FindAllStringSubmatch(position, -1) {
		partition, _ := strconv.Atoi(match[1])
		offsets[partition], _ = strconv.Atoi(match[2])
	}
	return offsets, nil
}

// recordSends must be the only producer of a new topic.
func (k *kafkaTopic) recordSends(t *testing.T, partitions int, draw *rand.Rand) (record *sourceRecord, stop func()) {
	t.Helper()
	record = &sourceRecord{parse: parseOffsets}
	for range partitions {
		record.lanes = append(record.lanes, []tableContent{{}})
	}
	id := 0
	return record, repeat(t, loadPace, func() {
		id++
		partition := draw.IntN(partitions)
		offset := record.step(partition, contentOf(id))
		sent, err := k.client.ProduceSync(t.Context(), &kgo.Record{Partition: int32(partition), Value: fmt.Appendf(nil, `{"id": %d}`, id)}).First()
		if t.Context().Err() == nil && assert.NoError(t, err) {
			assert.EqualValues(t, offset, sent.Offset)
		}
	})
}

// repeat calls work, at most once in each interval, until the test ends or stop is called.
func repeat(t *testing.T, interval time.Duration, work func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for pace := time.Tick(interval); ctx.Err() == nil; {
			work()
			select {
			case <-pace:
			case <-ctx.Done():
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
