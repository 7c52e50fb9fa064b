package verify

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestReaches(t *testing.T) {
	gtids := func(last string) cdc.Position {
		return cdc.Position{ByGTID: true, GTIDs: "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-" + last}
	}
	parts := func(a, b cdc.Position) cdc.Position {
		return cdc.Position{Parts: map[string]cdc.Position{"a": a, "b": b}}
	}
	for _, pair := range [][2]cdc.Position{
		{gtids("9"), gtids("10")},
		{{File: "b.000001", Offset: 4}, {File: "b.000001", Offset: 5}},
		{{File: "b.999999", Offset: 900}, {File: "b.1000000", Offset: 4}},
		{parts(gtids("9"), gtids("2")), parts(gtids("9"), gtids("3"))},
	} {
		earlier, later := pair[0], pair[1]
		require.True(t, reaches(later, earlier), pair)
		require.True(t, reaches(later, later), pair)
		require.False(t, reaches(earlier, later), pair)
	}
}
