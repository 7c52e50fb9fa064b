package rules_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/rules"
)

func TestEventsAreExposedUntilStricterRulesHaveThemReadAgain(t *testing.T) {
	hashed := rules.Rule{Match: "shop.users", Mask: map[string]string{"email": "hash"}}
	r := newRig(t, hashed)
	r.discover("shop.users", users, []any{1, "secret"})
	r.catchUp()
	exposed := func(tables ...rules.Rule) bool {
		found, err := rules.Config{Tables: tables, MaskKey: "another key of enough bytes"}.Exposed(r.lake.last.Bookmark)
		require.NoError(t, err)
		return len(found) > 0
	}
	assert.False(t, exposed())
	assert.False(t, exposed(hashed))
	assert.True(t, exposed(rules.Rule{Match: "shop.users", Mask: map[string]string{"email": "null"}}))
	assert.True(t, exposed(rules.Rule{Match: "shop.*", Columns: []string{"id"}, Into: "crm.*"}))
	assert.True(t, exposed(concealUsers()))

	r.apply(concealUsers())
	r.cut()
	assert.True(t, exposed(concealUsers()), "the read has not begun")
	r.catchUp()
	assert.False(t, exposed(concealUsers()))
}
