package opstate

import (
	"bytes"
	"slices"
)

// MaxMerged bounds the runs of one merge.
const MaxMerged = 32

// Choose returns the runs that are due to be merged, of those with these sizes, oldest first. A run waits until the
// later ones together are as large, so an entry is rewritten a logarithmic number of times, and as many runs remain.
func Choose(sizes []int64, atLeast int) (from, to int) {
	from = len(sizes)
	var later int64
	for i, size := range slices.Backward(sizes) {
		if size <= later {
			from = i
		}
		later += size
	}
	if len(sizes)-from < atLeast {
		return 0, 0
	}
	return from, min(len(sizes), from+MaxMerged)
}

// Merge returns one run that does what some do in turn. If they are the first, it need not say what is gone.
func Merge(runs []*Reader, first bool) (Header, Entries) {
	type input struct {
		*Reader
		dropped prefixes
	}
	// The newest comes first, and so wins a tie.
	var inputs []input
	var drops prefixes
	for _, run := range slices.Backward(runs) {
		in := input{Reader: run}
		for _, prefix := range drops.sorted() {
			in.dropped.add(prefix)
		}
		for _, prefix := range run.Drops {
			drops.add(prefix)
		}
		inputs = append(inputs, in)
	}
	header := Header{Clocks: inputs[0].Clocks}
	if !first {
		header.Drops = drops.sorted()
	}
	return header, func(visit func(key, cell []byte) error) error {
		var key []byte // All begin before the first key.
		for {
			var least *input
			for i := range inputs {
				in := &inputs[i]
				if in.Reader != nil && bytes.Equal(in.key, key) {
					if more, err := in.next(); err != nil {
						return err
					} else if !more {
						in.Reader = nil
					}
				}
				if in.Reader != nil && (least == nil || bytes.Compare(in.key, least.key) < 0) {
					least = in
				}
			}
			if least == nil {
				return nil
			}
			key = append(key[:0], least.key...)
			cell := least.value
			if _, live := header.Clocks.open(key, cell); !live {
				cell = nil // An earlier run may have a value that lasts longer.
			}
			if _, dropped := least.dropped.covering(key); !dropped && (len(cell) > 0 || !first) {
				if err := visit(key, cell); err != nil {
					return err
				}
			}
		}
	}
}
