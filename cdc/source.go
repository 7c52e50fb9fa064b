package cdc

import "context"

// Source reads changes from one system.
type Source interface {
	// Run delivers the changes after from until ctx ends or something fails, and
	// returns why, which includes any error of the sink. Whatever it delivered
	// after its last cut is void. It may then be called again.
	Run(ctx context.Context, from Bookmark, sink Sink) error
	// Request queues a request, and is safe to call at any time. If Run ends before
	// a cut has listed it as served, it has to be made again.
	Request(Request)
}

// Sink takes what a source reads. Its methods block while the lake is behind.
// Only Stage and Report may be called from more than one goroutine.
type Sink interface {
	// Decide takes the next decision. One that sets a table's schema or removes its
	// rows comes before all of that table's changes and chunks in the same cut.
	Decide(Decision)
	// Append takes the next changes to a table. They may end in mid-transaction.
	Append(ctx context.Context, changes *Batch) error
	// Stage stores rows that were read from a table. They count once a cut lists them.
	Stage(ctx context.Context, rows *Batch) (Chunk, error)
	// Report says how far the reading of a table has come.
	Report(table TableName, progress ReadProgress)
	// Cut closes everything delivered so far at a transaction boundary.
	Cut(ctx context.Context, cut Cut) error
	// Due receives when the sink wants a cut at the next boundary.
	Due() <-chan struct{}
}

// Chunk is a sink's receipt for staged rows. Only that sink can read it.
type Chunk any

// Bookmark is all that a source needs to carry on from a cut.
type Bookmark struct {
	Position Position
	// State holds what seldom changes, such as table definitions.
	State []byte
	// Progress holds work under way. Unlike State, it may contain row values.
	Progress []byte
	// Steps holds what the pipeline's steps have made of each table. A source leaves it alone.
	Steps []byte
}

// Cut describes the stretch of a source since the cut before.
type Cut struct {
	Bookmark Bookmark
	Chunks   []Chunk
	// Served lists the ids of the requests that the bookmark has taken on.
	Served []string
	// Covered counts, by table, the source events left to a re-read.
	Covered map[TableName]int64
	// Filtered counts the source events of tables that are not followed, and the records that change nothing.
	Filtered int64
	// Replayed says what became of each dead letter of the requests in Served.
	Replayed []Replayed
	// Inputs describes every table whose rows pass through steps.
	Inputs map[TableName]Input
	// Backlogs has every partition that is read, of a source that has partitions.
	Backlogs []Backlog
	// Committed, if set, is called once the cut or a later one is in the log, from any goroutine. It does not block.
	Committed func()
	// CaughtUp says that all that the source held when Run began is delivered,
	// and that no table is being read.
	CaughtUp bool
}

// ReadProgress says how far the reading of a table has come.
type ReadProgress struct {
	Rows int64 `json:"rows"`
	// EstimatedRows is the source's guess at the total, and may be below Rows.
	EstimatedRows int64 `json:"estimated_rows"`
}
