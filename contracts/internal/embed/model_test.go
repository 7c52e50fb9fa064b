package embed

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/embed/embedtest"
)

func TestTheRealModelAgreesWithAnotherImplementation(t *testing.T) {
	model, err := Load(embedtest.Folder(t))
	require.NoError(t, err)
	text, err := os.ReadFile("testdata/reference.json")
	require.NoError(t, err)
	var reference struct {
		Cases []struct {
			Text        string
			Tokens      []int
			EveryEighth []float32 `json:"every_eighth"`
		}
	}
	require.NoError(t, json.Unmarshal(text, &reference))
	require.NotEmpty(t, reference.Cases)
	for _, c := range reference.Cases {
		assert.Equal(t, c.Tokens, model.vocabulary.tokenize(c.Text), c.Text)
		vector := model.Embed(c.Text)
		require.Len(t, vector, 8*len(c.EveryEighth))
		for i, want := range c.EveryEighth {
			require.InDelta(t, want, vector[8*i], 1e-5, c.Text)
		}
	}
}

func BenchmarkEmbed(b *testing.B) {
	model, err := Load(embedtest.Folder(b))
	require.NoError(b, err)
	for b.Loop() {
		model.Embed("customer id")
	}
}

const (
	smallConfig = `{"model_type":"bert","hidden_act":"gelu","hidden_size":2,"intermediate_size":2,"num_attention_heads":1,
		"num_hidden_layers":1,"max_position_embeddings":64,"type_vocab_size":1,"vocab_size":6}`
	smallVocabulary = "[UNK]\n[CLS]\n[SEP]\na\n##b\né\n"
)

func safetensors(header string, values ...float32) []byte {
	file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	for _, value := range values {
		file = binary.LittleEndian.AppendUint32(file, math.Float32bits(value))
	}
	return file
}

func TestAFolderThatIsNoModelIsRefusedWithTheReason(t *testing.T) {
	const words = `{"embeddings.word_embeddings.weight":`
	const whole = words + `{"dtype":"F32","shape":[6,2],"data_offsets":[0,48]}}`
	for _, c := range []struct{ file, content, want string }{
		{configFile, `{"model_type":"mpnet"}`, `it is "mpnet"`},
		{configFile, `{"model_type":"bert","hidden_act":"gelu"}`, "impossible sizes"},
		{vocabularyFile, "a\n", "lacks [CLS]"},
		{vocabularyFile, smallVocabulary + "more\n", "more than the model's 6 words"},
		{weightsFile, "version https://git-lfs", "not a safetensors file"},
		{weightsFile, string(safetensors(`{}`)), "is missing"},
		{weightsFile, string(safetensors(words + `{"dtype":"F16","shape":[6,2]}}`)), "is F16"},
		{weightsFile, string(safetensors(whole, 1)), "cut short"},
		{weightsFile, string(safetensors(whole, append(make([]float32, 11), float32(math.NaN()))...)), "not finite"},
	} {
		folder := t.TempDir()
		for file, content := range map[string]string{configFile: smallConfig, vocabularyFile: smallVocabulary} {
			require.NoError(t, os.WriteFile(filepath.Join(folder, file), []byte(content), 0o600))
		}
		require.NoError(t, os.WriteFile(filepath.Join(folder, c.file), []byte(c.content), 0o600))
		_, err := Load(folder)
		assert.ErrorContains(t, err, c.want)
		assert.ErrorAs(t, err, new(*cdc.Problem))
	}
}

func FuzzTensors(f *testing.F) {
	f.Add(safetensors(`{"__metadata__":{"format":"pt"},"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}`, 1, 2))
	f.Fuzz(func(t *testing.T, file []byte) {
		weights, err := openTensors(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		if values := weights.read("a", 2); weights.err == nil {
			require.Len(t, values, 2)
		}
	})
}

func FuzzTokenize(f *testing.F) {
	f.Add(smallVocabulary, "Abb é, \xff[SEP]")
	f.Fuzz(func(t *testing.T, words, text string) {
		v, err := parseVocabulary(words, 8)
		if err != nil {
			return
		}
		ids := v.tokenize(text)
		require.LessOrEqual(t, len(ids), maxTokens)
		for _, id := range ids {
			require.Less(t, id, 8)
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte(smallConfig))
	f.Fuzz(func(t *testing.T, text []byte) {
		if c, err := parseConfig(text); err == nil {
			require.Positive(t, c.Width/c.Heads)
			require.GreaterOrEqual(t, c.Positions, maxTokens)
		}
	})
}
