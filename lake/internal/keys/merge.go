package keys

import (
	"bytes"
	"container/heap"
	"errors"
	"io"
	"slices"
)

// mergeWidth bounds the files that are open, and so the memory, in a merge.
const mergeWidth = 64

// Run is a run that a merge may open once.
type Run struct {
	Open func() (io.ReadCloser, error)
	// Base is added to each row, so that the rows of different runs stay apart.
	Base uint64
}

// Merge visits the entries of all runs by key, and those of one key in the order
// of the runs. With many runs it works in passes, through files in scratch.
func Merge(runs []Run, scratch string, visit func(*Entry) error) error {
	if len(runs) <= mergeWidth {
		return mergeOnce(runs, visit)
	}
	merged := &Spiller{scratch: scratch}
	defer merged.Close()
	for group := range slices.Chunk(runs, mergeWidth) {
		err := merged.spill(func(to io.Writer) error {
			out := NewWriter(to)
			return errors.Join(mergeOnce(group, func(entry *Entry) error { return out.Add(*entry) }), out.Close())
		})
		if err != nil {
			return err
		}
	}
	return Merge(merged.runs, scratch, visit)
}

func mergeOnce(runs []Run, visit func(*Entry) error) error {
	var heads cursors
	for order, run := range runs {
		file, err := run.Open()
		if err != nil {
			return err
		}
		defer file.Close()
		reader, err := NewReader(file)
		if err != nil {
			return err
		}
		head := &cursor{reader: reader, order: order, base: run.Base}
		if more, err := head.advance(); err != nil {
			return err
		} else if more {
			heads = append(heads, head)
		}
	}
	heap.Init(&heads)
	for len(heads) > 0 {
		if err := visit(heads[0].entry); err != nil {
			return err
		}
		switch more, err := heads[0].advance(); {
		case err != nil:
			return err
		case more:
			heap.Fix(&heads, 0)
		default:
			heap.Pop(&heads)
		}
	}
	return nil
}

type cursor struct {
	reader *Reader
	entry  *Entry
	order  int
	base   uint64
}

func (c *cursor) advance() (more bool, err error) {
	if c.entry, err = c.reader.Next(); err == nil {
		c.entry.Row += c.base
		return true, nil
	}
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return false, err
}

type cursors []*cursor

func (h *cursors) Len() int      { return len(*h) }
func (h *cursors) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(any)      { panic("cursors only shrink") }

func (h *cursors) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	order := bytes.Compare(a.entry.Key, b.entry.Key)
	return order < 0 || order == 0 && a.order < b.order
}

func (h *cursors) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
