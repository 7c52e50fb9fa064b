package match

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNames(t *testing.T) {
	for _, c := range [][3]string{
		{"customerID", "Customer id", "only in case"},
		{"HTTPStatus", "http_status", "only in case"},
		{"größe", "GRÖßE", "only in case"},
		{"userIDs", "user_ids_sorted", `the other with "sorted"`},
		{"zipcode", "zip", "same telling words"},
		{"dob", "date_of_birth", "same telling words"},
		{"unit_qty", "UnitQuantity", "forms of the same"},
		{"custamer", "customer", "forms of the same"},
		{"wins", "wins %", `the other with "percent"`},
		{"shipping_fee", "delivery_fee", `but for "shipping" and "delivery"`},
		{"customer_id", "vendor_id", "share no"},
		{"名前", "住所", "share no"},
		{"+", "-", "share no"},
		{"start_date", "end_date", `says "start"`},
		{"male", "female", `says "male"`},
		{"line1", "line2", `says "1"`},
		{"q1_12", "q11_2", `says "1"`},
		{"pos_x", "pos_y", `says "x"`},
		{"team_a", "team_b", `says "a"`},
		{"paid", "unpaid", `only one name says "un"`},
		{"phone", "phone2", `only one name says "2"`},
	} {
		assert.Contains(t, compareNames(splitName(c[0]), splitName(c[1])).evidence().says, c[2], "%s and %s", c[0], c[1])
	}
}

func FuzzNames(f *testing.F) {
	f.Add("customerIDs_2", "cust.id %\xff")
	f.Fuzz(func(t *testing.T, a, b string) {
		words := splitName(a)
		require.NotEmpty(t, compareNames(words, splitName(b)).evidence().says)
		require.Equal(t, len(words) > 0, compareNames(words, words).same)
	})
}
