package coordinator

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc/rules"
)

const (
	maskKey   = "correct-horse-battery"
	rulesFile = sampleFile + `    mask_key: ` + maskKey + `
    tables:
      - match: shop.*
        mode: soft-delete
      - match: shop.users
        exclude_columns: [password]
        mask:
          email: hash
          ssn: null
          "card_*": "null"
`
)

func TestRulesLoad(t *testing.T) {
	require.Equal(t, rules.Config{MaskKey: maskKey, Tables: []rules.Rule{
		{Match: "shop.*", Mode: "soft-delete"},
		{Match: "shop.users", ExcludeColumns: []string{"password"}, Mask: map[string]string{"email": "hash", "ssn": "null", "card_*": "null"}},
	}}, mustParse(t, rulesFile).Pipelines[0].rules())
}

func TestTheSpecHasTheRulesAndNotTheMaskKey(t *testing.T) {
	specWith := func(key string) string {
		config, err := loaderWith(map[string]string{"PASSWORD": "hunter2", "KEY": maskKey}).parse([]byte(strings.Replace(rulesFile, maskKey, key, 1)))
		require.NoError(t, err)
		return string(config.Pipelines[0].spec)
	}
	for _, key := range []string{maskKey, "${KEY}", maskKey + "${KEY}"} {
		require.NotContains(t, specWith(key), maskKey)
		require.Contains(t, specWith(key), `"mask":{"card_*":"null","email":"hash","ssn":"null"}`)
	}
	require.Contains(t, specWith("${KEY}"), `"mask_key":"${KEY}"`)
}

func TestReadingNeedsNoMaskKey(t *testing.T) {
	config, err := LoadConfigForReading(writeConfig(t, t.TempDir(), strings.Replace(rulesFile, maskKey, "${WEIR_TEST_UNSET}", 1)))
	require.NoError(t, err)
	require.Zero(t, config.Pipelines[0].rules())
}

func TestAFaultyRuleIsRefusedAtItsLine(t *testing.T) {
	for _, c := range []struct{ old, with, want string }{
		{"soft-delete", "soft", "line 10: "},
		{"email: hash", "email: md5", "line 12: "},
		{"email: hash", "email:", "line 15: mask has no value"},
		{"email: hash", "email: hash\n        steps: [{cast: {n: decimal(9,2)}}]\n      - match: shop.other\n        mask:\n          email: hash", "put quotes around a value that holds a comma"},
		{"ssn: null", "email: null", `line 16: key "email" is given twice`},
		{"ssn: null", "[a]: null", "line 16: mask has a key that is not text"},
		{maskKey, "tiny-secret", "line 8: "},
		{"    mask_key: " + maskKey, "", "line 12: "},
	} {
		_, err := parseFile(strings.Replace(rulesFile, c.old, c.with, 1))
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "tiny-secret")
		require.NotContains(t, err.Error(), maskKey)
	}
}
