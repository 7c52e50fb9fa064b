package column

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weir/weir/cdc"
)

var errSameKey = errors.New("a map would have a null key, or the same key twice")

// castNested casts what a value holds. A struct's fields go by name: a new one is null, and none may be lost.
func castNested(from, to cdc.Type) (Kernel, error) {
	had, wanted := from.Fields.All(), to.Fields.All()
	kernels, places := make([]Kernel, len(wanted)), make([]int, len(wanted))
	for i, field := range had {
		at := i
		if from.Kind == cdc.Struct {
			if at = slices.IndexFunc(wanted, func(c cdc.Column) bool { return c.Name == field.Name }); at < 0 {
				return nil, fmt.Errorf("%s lacks the field %q", to, field.Name)
			}
		}
		var err error
		if kernels[at], err = Cast(field.Type, wanted[at].Type); err != nil {
			return nil, err
		}
		places[at] = i
	}
	of := to.Arrow()
	fields := func(in arrow.Array, fail Fail) []arrow.Array {
		out := make([]arrow.Array, len(kernels))
		for i, kernel := range kernels {
			if kernel == nil {
				out[i] = Nulls(of.(*arrow.StructType).Field(i).Type, in.Len())
			} else {
				out[i] = kernel(Field(in, places[i]), fail)
			}
		}
		return out
	}
	return func(in arrow.Array, fail Fail) arrow.Array {
		if to.Kind == cdc.Struct {
			return assemble(of, in.Len(), validityOf(in), nil, fields(in, fail)...)
		}
		offsets, elements := Elements(in)
		if to.Kind == cdc.List {
			return lists(of, validityOf(in), offsets, kernels[0](elements, failOwner(offsets, fail)))
		}
		pair := fields(elements, failOwner(offsets, fail))
		return maps(of, validityOf(in), offsets, pair[0], pair[1], fail)
	}, nil
}

// failOwner turns the failure of an element into that of its row.
func failOwner(offsets []int32, fail Fail) Fail {
	return func(element int, reason error) {
		fail(sort.Search(len(offsets)-1, func(row int) bool { return int(offsets[row+1]) > element }), reason)
	}
}

func lists(of arrow.DataType, valid validity, offsets []int32, elements arrow.Array) arrow.Array {
	return assemble(of, len(offsets)-1, valid, [][]byte{arrow.GetBytes(offsets)}, elements)
}

// maps fails, and leaves empty, a row whose keys repeat or have failed.
func maps(of arrow.DataType, valid validity, offsets []int32, keys, items arrow.Array, fail Fail) arrow.Array {
	kept, bounds := make([]int32, 0, keys.Len()), make([]int32, len(offsets))
	spell := printerOf(keys)
	var key []byte
	for row := range len(offsets) - 1 {
		seen := map[string]bool{}
		for i := offsets[row]; i < offsets[row+1]; i++ {
			if key, _ = spell(key[:0], int(i)); keys.IsNull(int(i)) || seen[string(key)] {
				fail(row, errSameKey)
				kept = kept[:bounds[row]]
				break
			}
			seen[string(key)], kept = true, append(kept, i)
		}
		bounds[row+1] = int32(len(kept))
	}
	if len(kept) < keys.Len() {
		keys, items = Take(keys, kept), Take(items, kept)
	}
	return lists(of, valid, bounds, assemble(of.(*arrow.MapType).Elem(), len(kept), nil, nil, keys, items))
}

// Retype gives a map's entries the type of a struct, whose fields may all be null.
func Retype(in arrow.Array, to arrow.DataType) arrow.Array {
	if arrow.TypeEqual(in.DataType(), to) {
		return in
	}
	data := in.Data()
	return array.MakeFromData(array.NewData(to, in.Len(), data.Buffers(), data.Children(), in.NullN(), data.Offset()))
}
