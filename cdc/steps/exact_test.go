package steps_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const sampleRows = 40

func randomDecimalType(r *rand.Rand) cdc.Type {
	precision := []int{1 + r.IntN(38), 1 + r.IntN(12), 38}[r.IntN(3)]
	return cdc.Type{Kind: cdc.Decimal, Precision: precision, Scale: r.IntN(1 + r.IntN(precision+1))}
}

// randomDigits favours the nines, zeros and fives at which carries and roundings turn.
func randomDigits(r *rand.Rand, most int) *big.Int {
	alphabet := []string{"0123456789", "9", "05", "0001"}[r.IntN(4)]
	digits := []byte{"+-"[r.IntN(2)]}
	for range []int{most, 1 + r.IntN(most)}[r.IntN(2)] {
		digits = append(digits, alphabet[r.IntN(len(alphabet))])
	}
	value, _ := new(big.Int).SetString(string(digits), 10)
	return value
}

// addRandom adds a column of decimals or longs, and returns its values.
func (in *table) addRandom(r *rand.Rand, name string, of cdc.Type) (all []*big.Rat) {
	builder := array.NewBuilder(memory.NewGoAllocator(), of.Arrow())
	for range sampleRows {
		var value *big.Int
		if of.Kind == cdc.Long {
			value = big.NewInt([]int64{randomDigits(r, 18).Int64(), int64(r.Uint64()), -1 << 63, 1<<63 - 1}[r.IntN(4)])
			builder.(*array.Int64Builder).Append(value.Int64())
		} else {
			value = randomDigits(r, of.Precision)
			builder.(*array.Decimal128Builder).Append(decimal128.FromBigInt(value))
		}
		all = append(all, new(big.Rat).SetFrac(value, tenTo(of.Scale)))
	}
	in.schema.Columns = append(in.schema.Columns, cdc.Column{ID: len(in.columns) + 1, Name: name, Type: of})
	in.columns = append(in.columns, builder.NewArray())
	return all
}

func randomType(r *rand.Rand) cdc.Type {
	if r.IntN(4) == 0 {
		return cdc.Type{Kind: cdc.Long}
	}
	return randomDecimalType(r)
}

func fits(value *big.Rat, of cdc.Type) bool {
	scaled := new(big.Rat).Mul(value, new(big.Rat).SetInt(tenTo(of.Scale)))
	if of.Kind == cdc.Long {
		return scaled.IsInt() && scaled.Num().IsInt64()
	}
	return scaled.IsInt() && scaled.Num().CmpAbs(tenTo(of.Precision)) < 0
}

// requireExact checks that a row has the oracle's value, or fails because its type cannot hold that.
// An inferred type has to hold every value, unless it is as wide as they come.
func requireExact(t *testing.T, in table, all []steps.Step, inferred bool, oracle func(row int) *big.Rat) {
	t.Helper()
	of, got := in.outcomes(t, all)
	subject := fmt.Sprintf("%+v as %s, over %v", all, of, in.columns)
	for row, outcome := range got {
		want := oracle(row)
		context := []any{"row %d of %s", row, subject}
		if want != nil && fits(want, of) {
			require.Equal(t, want.FloatString(of.Scale), outcome, context...)
			continue
		}
		require.True(t, strings.HasPrefix(outcome, "!"), context...)
		if inferred && want != nil {
			require.True(t, of.Precision == 38 || of.Kind == cdc.Long, context...)
			require.Contains(t, outcome, "range", context...)
		}
	}
}

func TestCastAndScaleAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		in, from := table{schema: &cdc.Schema{}}, randomType(r)
		a := in.addRandom(r, "a", from)
		cast := steps.Step{Cast: map[string]string{"a": randomType(r).String()}}
		same := func(row int) *big.Rat { return a[row] }
		requireExact(t, in, []steps.Step{cast}, false, same)
		requireExact(t, in, []steps.Step{{Cast: map[string]string{"a": "string"}}, cast}, false, same)

		text := fmt.Sprintf("%de%d", randomDigits(r, 1+r.IntN(24)), r.IntN(20)-min(12, 38-from.Scale))
		if factor, _ := new(big.Rat).SetString(text); factor.Sign() != 0 && factor.Num().CmpAbs(tenTo(38)) < 0 {
			requireExact(t, in, []steps.Step{{Scale: map[string]string{"a": text}}}, true, func(row int) *big.Rat { return new(big.Rat).Mul(a[row], factor) })
		}
	}
}

// roundOracle picks between the neighbours below and above.
func roundOracle(x *big.Rat, scale int, mode string) *big.Rat {
	unit, _ := new(big.Rat).SetString(fmt.Sprintf("1e%d", -scale))
	units := new(big.Rat).Quo(x, unit)
	below := new(big.Int).Div(units.Num(), units.Denom())
	side, positive := new(big.Rat).Sub(units, new(big.Rat).SetInt(below)).Cmp(big.NewRat(1, 2)), x.Sign() > 0
	above := map[string]bool{
		"floor": false, "ceiling": true, "up": positive, "down": !positive,
		"half_up": side > 0 || side == 0 && positive, "half_down": side > 0 || side == 0 && !positive, "half_even": side > 0 || side == 0 && below.Bit(0) == 1,
	}[mode]
	if above && !units.IsInt() {
		below.Add(below, big.NewInt(1))
	}
	return unit.Mul(unit, new(big.Rat).SetInt(below))
}

func TestArithmeticIsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	modes := strings.Fields("floor ceiling up down half_up half_down half_even")
	for i := range 105 {
		in, aType, bType := table{schema: &cdc.Schema{}}, randomType(r), randomType(r)
		a, b := in.addRandom(r, "a", aType), in.addRandom(r, "b", bType)
		scale, mode := aType.Scale-1-r.IntN(3), modes[i%len(modes)]
		literal := new(big.Rat).SetFrac(randomDigits(r, 30), tenTo(25))
		oracles := map[string]func(x, y *big.Rat) *big.Rat{
			"a + b": func(x, y *big.Rat) *big.Rat { return new(big.Rat).Add(x, y) },
			"a - b": func(x, y *big.Rat) *big.Rat { return new(big.Rat).Sub(x, y) },
			"a % b": func(x, y *big.Rat) *big.Rat {
				whole := roundOracle(new(big.Rat).Quo(x, y), 0, "down")
				return whole.Sub(x, whole.Mul(whole, y))
			},
			"a < b ? -1 : a == b ? 0 : 1":                      func(x, y *big.Rat) *big.Rat { return big.NewRat(int64(x.Cmp(y)), 1) },
			"a + " + literal.FloatString(25):                   func(x, _ *big.Rat) *big.Rat { return new(big.Rat).Add(x, literal) },
			fmt.Sprintf("round(a, %d, '%s')", scale, mode):     func(x, _ *big.Rat) *big.Rat { return roundOracle(x, scale, mode) },
			fmt.Sprintf("round(a / b, %d, '%s')", scale, mode): func(x, y *big.Rat) *big.Rat { return roundOracle(new(big.Rat).Quo(x, y), scale, mode) },
			fmt.Sprintf("round(a * b, %d, '%s')", scale, mode): func(x, y *big.Rat) *big.Rat { return roundOracle(new(big.Rat).Mul(x, y), scale, mode) },
		}
		if aType.Scale+bType.Scale <= 36 {
			oracles["a * b"] = func(x, y *big.Rat) *big.Rat { return new(big.Rat).Mul(x, y) }
			oracles["a / -0.8"] = func(x, _ *big.Rat) *big.Rat { return new(big.Rat).Quo(x, big.NewRat(-4, 5)) }
		}
		for expression, oracle := range oracles {
			requireExact(t, in, compute(expression), true, func(row int) *big.Rat {
				if b[row].Sign() == 0 && (strings.Contains(expression, "/ b") || strings.Contains(expression, "% b")) {
					return nil
				}
				return oracle(a[row], b[row])
			})
		}
	}
}
