package coordinator

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

const ownModel = plainPush + `, contracts: {embedding_model: ./own, llm: {url: "http://own.test/v1", model: m, key: s3cret}}`

func TestFaultyHealingSettingsAreRefused(t *testing.T) {
	l := loader{folder: t.TempDir(), withSources: true, lookup: func(string) (string, bool) { return "", false }}
	for contracts, cause := range map[string]string{
		`autonomy: always`:                               "no level of autonomy",
		`embedding_model: minilm`:                        "neither a folder nor a name",
		`llm: {model: m}`:                                "llm.url",
		`llm: {url: "http://u:s3cret@a.test", model: m}`: "llm.key",
		`llm: {url: "http://a.test"}`:                    "llm.model",
	} {
		_, err := l.parse([]byte("lake: {warehouse: lake}\npipelines: [{name: shop, " + plainPush + ", contracts: {" + contracts + "}}]"))
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "s3cret")
	}
	l.withSources = false
	_, err := l.parse([]byte("lake: {warehouse: lake}\npipelines: [{name: shop, " + plainPush + `, contracts: {llm: {url: "${URL}", model: m, key: "${KEY}"}}}]`))
	require.NoError(t, err, "a command that only reads needs none of its variables")
}

func TestNoMoveFillsAConcealedColumnFromAShownField(t *testing.T) {
	l := loader{folder: t.TempDir(), withSources: true}
	for rules, refused := range map[string]bool{
		`{match: a.t, mask: {x: "null"}, steps: [moved: {x: y}]}`:                                             true,
		`{match: "a.*", exclude_columns: [x], into: "b.*"}, {match: b.t, steps: [moved: {x.z: y}]}`:           true,
		`{match: a.t, mask: {x: "null"}, steps: [moved: {w: x, x: y}]}`:                                       true,
		`{match: a.t, mask: {x: "null"}, steps: [mapped: {from: [y], fields: [x], steps: [rename: {y: x}]}]}`: true,
		`{match: a.t, mask: {x: "null", y: "null"}, steps: [moved: {x: y}]}`:                                  false,
		`{match: a.u, mask: {x: "null"}}, {match: a.t, steps: [moved: {x: y}]}`:                               false,
	} {
		_, err := l.parse([]byte("lake: {warehouse: lake}\npipelines: [{name: shop, " + plainPush + ", tables: [" + rules + "]}]"))
		if refused {
			require.ErrorContains(t, err, "is concealed, and this step fills it from y", rules)
		} else {
			require.NoError(t, err, rules)
		}
	}
}

func TestAMendComesAfterTheEarlierOnes(t *testing.T) {
	mend := steps.Step{Moved: map[string]string{"c": "d"}}
	for _, rules := range []string{
		"{match: shop.orders, steps: [moved: {a: b}]}", "{match: shop.orders, steps: [moved: {a: b}, drop: [x]]}",
		`{match: "shop.*", steps: [moved: {a: b}]}, {match: "*.orders", steps: [drop: [x]]}`,
	} {
		file := commentedStart + "    tables: [" + rules + "]\n"
		spec, err := mustParse(t, file).Pipelines[0].edited(Edit{Table: cdc.TableName{Namespace: "shop", Name: "orders"}, First: []steps.Step{mend}})
		require.NoError(t, err)
		patched, err := withVersion([]byte(file), "weir.yaml", "shop", spec)
		require.NoError(t, err)
		require.Equal(t, mend, stepsFor(t, mustParse(t, patched).Pipelines[0], "orders")[1], rules)
	}
}

func TestAFolderWithoutAModelIsWarnedOf(t *testing.T) {
	h := Healing{EmbeddingModel: t.TempDir()}
	require.Equal(t, cdc.Warned, h.checkModel()[0].Verdict)
	require.NoError(t, os.WriteFile(filepath.Join(h.EmbeddingModel, "model.safetensors"), nil, 0o600))
	require.Empty(t, h.checkModel())
}

func TestAModelsKeyStaysOutOfSpecsAndGoesToNoOtherEndpoint(t *testing.T) {
	config := offering(t, ownModel, nil)
	own := config.Pipelines[0]
	require.NotContains(t, string(own.spec), "s3cret")
	require.Equal(t, filepath.Join(config.loader.folder, "own"), own.Contracts.EmbeddingModel)
	config.Offer.Models = []string{"http://other.test/v1"}
	for url, key := range map[string]string{"http://own.test/v1": "s3cret", "http://other.test/v1": ""} {
		sent, err := config.receive(plainPush + `, contracts: {autonomy: apply, llm: {model: n, url: "` + url + `"}}`)
		require.NoError(t, err)
		stored, err := config.loader.otherVersion(own, sent.spec)
		require.NoError(t, err)
		require.Equal(t, []string{key, key}, []string{sent.Contracts.LLM.Key, stored.Contracts.LLM.Key})
	}
}

func TestASentPipelineUsesOnlyOfferedModels(t *testing.T) {
	config := offering(t, ownModel, nil)
	config.Offer.Models = []string{"http://offered.test/v1", "owner/offered"}
	for contracts, refusal := range map[string]string{
		`llm: {url: "http://offered.test/v1", model: m, send_values: true, key: "${OFFERED}"}`: "",
		`llm: {url: "http://offered.test/v1", model: m, key: "${OTHER}"}`:                      "offer.variables",
		`llm: {url: "http://offered.test/v1", model: m, key: s3cret}`:                          "is written out",
		`llm: {url: "http://offered.test/v1/../v2", model: m}`:                                 "offer.models",
		`llm: {url: "http://${OFFERED}", model: m}`:                                            "offer.models",
		`llm: {url: "http://own.test/v1", model: m, send_values: true}`:                        "offer.models",
		`embedding_model: owner/offered`:                                                       "",
		`embedding_model: owner/other`:                                                         "offer.models",
		`embedding_model: ./own`:                                                               "",
		`embedding_model: ./offered/model`:                                                     "",
		`embedding_model: ./offered/../private`:                                                "offer.files",
	} {
		if _, err := config.receive(plainPush + ", contracts: {" + contracts + "}"); refusal == "" {
			require.NoError(t, err, contracts)
		} else {
			require.ErrorContains(t, err, refusal, contracts)
		}
	}
}
