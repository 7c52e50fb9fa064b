package binlog

import "context"

const (
	blockSize = 256 << 10
	// queuedBlocks lets reading and decoding overlap.
	queuedBlocks = 4
)

// Feed gives whole events.
type Feed interface {
	// Next returns an event that is valid until the next call.
	Next() ([]byte, error)
	// Ready reports whether Next would return without waiting.
	Ready() bool
	// Interrupt makes Next return, and may be called while it waits.
	Interrupt()
}

// Block is a run of events, and the error that followed them if one did.
type Block struct {
	Events []byte
	Err    error
}

// Pump reads a feed ahead of its consumer, who can then wait for events and for other things at once.
type Pump struct {
	Blocks chan Block
	spare  chan []byte
}

// NewPump returns a pump that is not running.
func NewPump() *Pump {
	return &Pump{Blocks: make(chan Block, queuedBlocks), spare: make(chan []byte, queuedBlocks+2)}
}

// Run returns after the feed's first error, or when ctx ends.
func (p *Pump) Run(ctx context.Context, feed Feed) {
	for {
		var block Block
		select {
		case block.Events = <-p.spare:
		default:
		}
		for more := true; more; more = block.Err == nil && len(block.Events) < blockSize && feed.Ready() {
			var event []byte
			event, block.Err = feed.Next()
			if size, _ := eventSize(event); size != len(event) {
				event, block.Err = nil, corrupt("an event's size is not that of its packet")
			}
			block.Events = append(block.Events, event...)
		}
		select {
		case p.Blocks <- block:
		case <-ctx.Done():
			return
		}
		if block.Err != nil {
			return
		}
	}
}

// Recycle takes back a block that is no longer referred to.
func (p *Pump) Recycle(block Block) {
	if cap(block.Events) > 2*blockSize {
		return
	}
	select {
	case p.spare <- block.Events[:0]:
	default:
	}
}
