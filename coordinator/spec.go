package coordinator

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const specFormat = 1

// specOf returns a pipeline as the cluster and the lake record it: the keys that were written,
// sorted, with variables unexpanded, paths as written and no secret. So neither a new default, a
// new secret, a moved folder nor a change of layout makes a new version.
func specOf(pipeline strictyaml.Value) (json.RawMessage, error) {
	servers, _ := pipeline.Field("source").Field("servers").Written.([]any)
	for _, login := range append(slices.Clone(servers), pipeline.Field("source").Written) {
		keys, _ := login.(map[string]any)
		if address, ok := keys["mysql"].(string); ok {
			keys["mysql"] = withoutPassword(address)
		}
	}
	if key, ok := pipeline.Field("mask_key").Written.(string); ok && !onlyReferences.MatchString(key) {
		if keys, ok := pipeline.Written.(map[string]any); ok {
			delete(keys, "mask_key")
		}
	}
	return json.Marshal(struct {
		Format   int `json:"format"`
		Pipeline any `json:"pipeline"`
	}{specFormat, pipeline.Written})
}

func versionOf(spec json.RawMessage) string {
	digest := sha256.Sum256(spec)
	return hex.EncodeToString(digest[:6])
}
