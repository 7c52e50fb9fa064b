// Package embed turns short texts into vectors with a BERT sentence encoder, such as all-MiniLM-L6-v2.
//
// A model is a folder with config.json, vocab.txt and model.safetensors. The vector is the mean
// of the last layer, scaled to length 1, as sentence-transformers computes it.
package embed

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/weir/weir/cdc"
)

const (
	configFile     = "config.json"
	vocabularyFile = "vocab.txt"
	weightsFile    = "model.safetensors"

	maxTextFileBytes = 16 << 20
	maxWeightsBytes  = 1 << 30
	// maxTokens bounds the work for one text. The rest of it is ignored.
	maxTokens = 64
)

// Model is safe for concurrent use. It holds all its weights in memory.
type Model struct {
	config     config
	vocabulary vocabulary
	words      []float32
	positions  []float32
	segments   []float32
	norm       affine
	layers     []layer
}

type config struct {
	Type         string  `json:"model_type"`
	Activation   string  `json:"hidden_act"`
	PositionType string  `json:"position_embedding_type"`
	Width        int     `json:"hidden_size"`
	InnerWidth   int     `json:"intermediate_size"`
	Heads        int     `json:"num_attention_heads"`
	Layers       int     `json:"num_hidden_layers"`
	Positions    int     `json:"max_position_embeddings"`
	Segments     int     `json:"type_vocab_size"`
	Words        int     `json:"vocab_size"`
	Epsilon      float64 `json:"layer_norm_eps"`
}

// Load reads the model in a folder.
func Load(folder string) (*Model, error) {
	model, err := load(folder)
	if err != nil {
		return nil, &cdc.Problem{
			Cause:  fmt.Sprintf("cannot load the model in %s: %v", folder, err),
			Remedy: "use an uncased BERT sentence encoder with config.json, vocab.txt and model.safetensors, such as " + Recommended,
			Err:    err, Permanent: true,
		}
	}
	return model, nil
}

func load(folder string) (*Model, error) {
	var m Model
	text, err := readText(filepath.Join(folder, configFile))
	if err != nil {
		return nil, err
	}
	if m.config, err = parseConfig(text); err != nil {
		return nil, err
	}
	if text, err = readText(filepath.Join(folder, vocabularyFile)); err != nil {
		return nil, err
	}
	if m.vocabulary, err = parseVocabulary(string(text), m.config.Words); err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(folder, weightsFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	weights, err := openTensors(file, info.Size())
	if err != nil {
		return nil, err
	}
	m.readWeights(weights)
	return &m, weights.err
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxTextFileBytes+1))
	if len(text) > maxTextFileBytes {
		return nil, fmt.Errorf("%s is too long", filepath.Base(path))
	}
	return text, err
}

func parseConfig(text []byte) (config, error) {
	c := config{PositionType: "absolute", Epsilon: 1e-12}
	if err := json.Unmarshal(text, &c); err != nil {
		return c, fmt.Errorf("%s: %w", configFile, err)
	}
	if c.Type != "bert" || c.Activation != "gelu" || c.PositionType != "absolute" {
		return c, fmt.Errorf("it is %q with %q and %q positions, not bert with gelu and absolute ones", c.Type, c.Activation, c.PositionType)
	}
	if min(c.Width, c.InnerWidth, c.Heads, c.Layers, c.Segments, c.Words) < 1 || c.Positions < maxTokens ||
		max(c.Width, c.InnerWidth, c.Positions, c.Segments, c.Words) > 1<<20 || c.Layers > 48 || c.Width%c.Heads != 0 || c.Epsilon <= 0 {
		return c, errors.New(configFile + " has impossible sizes")
	}
	return c, nil
}

func (m *Model) readWeights(t *tensors) {
	c := m.config
	norm := func(name string) affine {
		return affine{t.read(name+".LayerNorm.weight", c.Width), t.read(name+".LayerNorm.bias", c.Width)}
	}
	dense := func(name string, outputs, inputs int) affine {
		return affine{t.read(name+".weight", outputs, inputs), t.read(name+".bias", outputs)}
	}
	m.words = t.read("embeddings.word_embeddings.weight", c.Words, c.Width)
	m.positions = t.read("embeddings.position_embeddings.weight", c.Positions, c.Width)
	m.segments = t.read("embeddings.token_type_embeddings.weight", c.Segments, c.Width)
	m.norm = norm("embeddings")
	for i := range c.Layers {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		m.layers = append(m.layers, layer{
			query:        dense(at+"attention.self.query", c.Width, c.Width),
			key:          dense(at+"attention.self.key", c.Width, c.Width),
			value:        dense(at+"attention.self.value", c.Width, c.Width),
			attended:     dense(at+"attention.output.dense", c.Width, c.Width),
			attendedNorm: norm(at + "attention.output"),
			inner:        dense(at+"intermediate.dense", c.InnerWidth, c.Width),
			output:       dense(at+"output.dense", c.Width, c.InnerWidth),
			outputNorm:   norm(at + "output"),
		})
	}
}
