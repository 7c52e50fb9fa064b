package match

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/embed"
	"github.com/weir/weir/contracts/internal/embed/embedtest"
)

// order makes the nth row of a shop's orders, by what each value means.
func order(n int) map[string]string {
	r := rand.New(rand.NewPCG(uint64(n), 1))
	customer := r.IntN(300)
	cents := int(math.Exp(8 + r.NormFloat64()))
	created := time.Unix(1.7e9+int64(n)*600, 0).UTC()
	scored, conceded := r.IntN(40), r.IntN(40)
	return map[string]string{
		"id": strconv.Itoa(1000 + n), "customer": strconv.Itoa(5000 + customer), "city": fmt.Sprintf("Town %c", 'A'+customer%23),
		"dollars": fmt.Sprintf("%.2f", float64(cents)/100), "cents": strconv.Itoa(cents), "tax": fmt.Sprintf("%.2f", float64(cents)/500),
		"created": created.Format(time.RFC3339), "status": []string{"new", "paid", "paid", "sent"}[r.IntN(4)],
		"gift": strconv.FormatBool(r.IntN(2) == 0), "rush": strconv.FormatBool(r.IntN(2) == 0), "nothing": "",
		"scored": strconv.Itoa(scored), "conceded": strconv.Itoa(conceded), "margin": strconv.Itoa(scored - conceded),
		"weight": strconv.Itoa(r.IntN(900)), "volume": strconv.Itoa(r.IntN(900)), "basket": fmt.Sprintf("B-%x", scramble(uint64(n/4))),
	}
}

// batchOf takes columns as "name=meaning", or as a name that is its meaning.
func batchOf(columns string, from, rows int) *cdc.Batch {
	batch := &cdc.Batch{Schema: &cdc.Schema{}}
	orders := make([]map[string]string, rows)
	for i := range orders {
		orders[i] = order(from + i)
	}
	for spec := range strings.FieldsSeq(columns) {
		name, meaning, found := strings.Cut(spec, "=")
		if !found {
			meaning = name
		}
		values := array.NewStringBuilder(memory.DefaultAllocator)
		for _, row := range orders {
			values.Append(row[meaning])
		}
		batch.Schema.Columns = append(batch.Schema.Columns, cdc.Column{Name: name})
		batch.After.Columns = append(batch.After.Columns, values.NewArray())
	}
	return batch
}

func profileOf(t testing.TB, columns string, from, rows int) *Profile {
	var p Profile
	require.NoError(t, p.Add(batchOf(columns, from, rows)))
	return &p
}

// outline writes a sure rename as a>b, and one to review as a?b.
func outline(r Result) string {
	var parts []string
	for _, rename := range r.Renames {
		parts = append(parts, rename.From+map[bool]string{true: ">", false: "?"}[rename.Sure]+rename.To)
	}
	for _, name := range r.Added {
		parts = append(parts, "+"+name)
	}
	for _, name := range r.Dropped {
		parts = append(parts, "-"+name)
	}
	return strings.Join(parts, " ")
}

func TestScenarios(t *testing.T) {
	for _, c := range []struct {
		name, old, fresh string
		rows             int
		want, because    string
	}{
		{"nothing changed", "id city tax", "tax id city", 500, "", ""},
		{"another word", "city customer_id=customer", "city client_id=customer", 500, "customer_id>client_id", `relate to "city"`},
		{"a few waiting records", "city customer_id=customer", "city client_id=customer", 40, "customer_id>client_id", ""},
		{"one record", "city customer_id=customer", "city client_id=customer", 1, "customer_id?client_id", ""},
		{"another convention", "id isGift=gift", "id is_gift=gift", 5, "isGift>is_gift", "only in case"},
		{"time goes on", "city created_at=created", "city creation_time=created", 20, "created_at>creation_time", "go on"},
		{"a counter goes on", "city order_no=id", "city OrderNumber=id", 20, "order_no>OrderNumber", "go on"},
		{"values come in runs", "tax basket", "tax cart=basket", 500, "basket?cart", "other ones"},
		{"another unit", "tax amount=dollars", "tax amount_cents=cents", 500, "amount?amount_cents", "about 100 times"},
		{"another unit under a like name", "tax amount=dollars", "tax Amount=cents", 500, "amount?Amount", "about 100 times"},
		{"unrelated", "id tax", "id city", 500, "+city -tax", ""},
		{"flags look alike", "id gift", "id rush", 1000, "gift?rush", ""},
		{"told apart by the rest of the row", "margin scored", "margin conceded", 500, "scored?conceded", `differently to "margin"`},
		{"one of a family", "id weight depth=volume", "id mass=weight depth=volume", 1000, "weight?mass", `"depth" has such values`},
		{"opposite names", "tax min_price=dollars", "tax max_price=dollars", 500, "min_price?max_price", `says "min"`},
		{"two heirs", "tax price=dollars", "tax price_a=dollars price_b=dollars", 500, "price?price_a +price_b", "possible too"},
		{"paired by relation", "margin us=scored them=conceded", "margin con=conceded pro=scored", 500, "us>pro them>con", ""},
		{"nested", "id user_city=city", "id user.city=city", 20, "user_city>user.city", ""},
		{"a parent renamed", "user.gift=gift user.city=city", "buyer.gift=gift buyer.city=city", 100, "user.gift>buyer.gift user.city>buyer.city", "2 fields moved"},
		{"the old name lingers as null", "tax price=dollars", "tax price=nothing cost=dollars", 500, "price>cost", ""},
		{"a column only falls silent", "tax price=dollars", "tax price=nothing", 500, "", ""},
		{"a column only changes", "tax price=dollars", "tax price=cents", 500, "", ""},
		{"a chain", "tax price=dollars place=city", "tax cost=dollars price=city", 500, "price>cost place>price", "another meaning"},
		{"a swap", "tax a=dollars b=city customer", "tax b=dollars a=city customer", 500, "a?b b?a", ""},
		{"a swap of words", "tax price=dollars place=city", "tax place=dollars price=city", 500, "price>place place>price", ""},
		{"a swap of like values", "margin us=scored them=conceded", "margin them=scored us=conceded", 1000, "us>them them>us", ""},
		{"a name is reused", "tax price=dollars", "tax net_price=dollars price=weight", 500, "price?net_price +price", "survives"},
		{"no rows", "id Tax=tax", "id tax", 0, "Tax>tax", "no values"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result, err := Match(t.Context(), profileOf(t, c.old, 0, 2000), profileOf(t, c.fresh, 2000, c.rows), nil)
			require.NoError(t, err)
			require.Equal(t, c.want, outline(result), "%v", result)
			if c.because != "" {
				assert.Contains(t, strings.Join(result.Renames[0].Evidence, "\n"), c.because)
			}
		})
	}
}

func TestAnyChangeOfNamesIsAccountedForAndNothingWrongIsSure(t *testing.T) {
	// Weight and volume are left out: nothing in the rows tells them apart.
	meanings := strings.Fields("id customer city dollars cents created status gift rush scored conceded margin nothing")
	names := strings.Fields("apple brick cloud dune ember fjord grove heron ivory jade")
	sure := 0
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 2))
		var sides [2]map[string]string
		var profiles [2]*Profile
		for side := range sides {
			sides[side] = map[string]string{}
			columns := "tax"
			order := r.Perm(len(meanings))
			for i, name := range r.Perm(len(names))[:1+r.IntN(7)] {
				sides[side][names[name]] = meanings[order[i]]
				columns += " " + names[name] + "=" + meanings[order[i]]
			}
			profiles[side] = profileOf(t, columns, 200*side, 200)
		}
		result, err := Match(t.Context(), profiles[0], profiles[1], nil)
		require.NoError(t, err)
		old, fresh := maps.Clone(sides[0]), maps.Clone(sides[1])
		take := func(from map[string]string, name string) {
			require.Contains(t, from, name, "seed %d: %v", seed, result)
			delete(from, name)
		}
		for _, rename := range result.Renames {
			if rename.Sure {
				sure++
				assert.Equal(t, old[rename.From], fresh[rename.To], "seed %d: %v", seed, rename)
			}
			take(old, rename.From)
			take(fresh, rename.To)
		}
		for _, name := range result.Dropped {
			take(old, name)
		}
		for _, name := range result.Added {
			take(fresh, name)
		}
		maps.DeleteFunc(fresh, func(name, meaning string) bool { return meaning == "nothing" && old[name] == "" })
		assert.Equal(t, slices.Sorted(maps.Keys(old)), slices.Sorted(maps.Keys(fresh)), "seed %d: %v", seed, result)
	}
	assert.Positive(t, sure)
}

func TestTheRealModelPairsWhatValuesCannot(t *testing.T) {
	model, err := embed.Load(embedtest.Folder(t))
	require.NoError(t, err)
	old, fresh := profileOf(t, "id donation=gift urgent=rush", 0, 500), profileOf(t, "id emergency=rush gift", 500, 500)
	without, err := Match(t.Context(), old, fresh, nil)
	require.NoError(t, err)
	with, err := Match(t.Context(), old, fresh, model)
	require.NoError(t, err)
	assert.Equal(t, "donation?gift urgent?emergency", outline(with))
	for i, rename := range with.Renames {
		assert.Greater(t, rename.Confidence, without.Renames[i].Confidence+0.2)
		assert.Contains(t, strings.Join(rename.Evidence, "\n"), "the model finds")
	}
}

func TestMatchStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Match(ctx, profileOf(t, "tax", 0, 9), profileOf(t, "city", 9, 9), nil)
	assert.ErrorIs(t, err, context.Canceled)
}
