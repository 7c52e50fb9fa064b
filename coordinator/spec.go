package coordinator

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

const specFormat = 1

// specOf returns a pipeline as the cluster and the lake record it: the keys that were written,
// sorted, with variables unexpanded, paths as written and no secret. So neither a new default, a
// new secret, a moved folder nor a change of layout makes a new version.
func specOf(pipeline strictyaml.Value) (json.RawMessage, error) {
	if err := cmp.Or(checkSourceNames(pipeline), checkOutputSecrets(pipeline)); err != nil {
		return nil, err
	}
	eachAddress(pipeline.Written, withoutPassword)
	for _, path := range secretKeysOf(pipeline.Written) {
		if holder, key := holderOf(pipeline.Written, path); holdsSecret(holder[key]) {
			delete(holder, key)
		}
	}
	return json.Marshal(storedSpec{specFormat, pipeline.Written})
}

type storedSpec struct {
	Format   int `json:"format"`
	Pipeline any `json:"pipeline"`
}

// secretKeys are the paths within a pipeline of the values that are secret as a whole.
func secretKeys() []string {
	return []string{"mask_key", "source.kafka.sasl.password", "source.registry.password", "source.registry.token",
		"source.poll.headers", "source.poll.query", "source.push.token", llmPath + "key"}
}

// secretKeysOf has those of a source once for each of a pipeline's.
func secretKeysOf(pipeline any) (paths []string) {
	for _, path := range secretKeys() {
		if !strings.HasPrefix(path, "source.") {
			paths = append(paths, path)
			continue
		}
		for name := range sourcesIn(pipeline) {
			paths = append(paths, pathOfSource(name, path))
		}
	}
	slices.Sort(paths)
	return paths
}

// holderOf returns the keys among which a path's last belongs, which are nil if they are not written.
func holderOf(pipeline any, path string) (holder map[string]any, key string) {
	for key = range strings.SplitSeq(path, ".") {
		holder, _ = pipeline.(map[string]any)
		pipeline = holder[key]
	}
	return holder, key
}

// eachAddress replaces the URLs of a pipeline's sources, as they are written.
func eachAddress(pipeline any, replace func(address string) string) {
	for _, view := range sourcesIn(pipeline) {
		holder, key := holderOf(view, "source")
		for _, login := range append(slices.Clone(serversOf(view)), holder[key]) {
			keys, _ := login.(map[string]any)
			if address, ok := keys["mysql"].(string); ok {
				keys["mysql"] = replace(address)
			}
		}
	}
}

// secrets are what a file has and its spec leaves out. Another version of the pipeline may need them too.
type secrets struct {
	// addresses has each URL by what the spec keeps of it.
	addresses map[string]string
	// values has what is written at each of secretKeys.
	values map[string]any
}

func secretsOf(pipeline strictyaml.Value) secrets {
	s := secrets{map[string]string{}, map[string]any{}}
	for _, path := range secretKeysOf(pipeline.Written) {
		if holder, key := holderOf(pipeline.Written, path); holder[key] != nil {
			s.values[path] = holder[key]
		}
	}
	eachAddress(pipeline.Written, func(address string) string {
		s.addresses[withoutPassword(address)] = address
		return address
	})
	return s
}

// writtenIn returns a spec's keys.
func writtenIn(spec json.RawMessage) (map[string]any, error) {
	var stored struct {
		Format   int            `json:"format"`
		Pipeline map[string]any `json:"pipeline"`
	}
	decoder := json.NewDecoder(bytes.NewReader(spec))
	decoder.UseNumber()
	if err := decoder.Decode(&stored); err != nil || stored.Format != specFormat || stored.Pipeline == nil {
		return nil, &cdc.Problem{Cause: "a version of the pipeline is stored in a format that this release of Weir does not read", Remedy: "upgrade Weir", Permanent: true, Err: err}
	}
	return stored.Pipeline, nil
}

// otherVersion reads a spec as if it stood in the file of a pipeline, whose secrets it borrows.
func (l loader) otherVersion(of Pipeline, spec json.RawMessage) (Pipeline, error) {
	if bytes.Equal(spec, of.spec) && (of.Tables != nil || l.withSources) {
		return of, nil
	}
	keys, err := writtenIn(spec)
	if err != nil {
		return Pipeline{}, err
	}
	eachAddress(keys, func(address string) string { return cmp.Or(of.secrets.addresses[address], address) })
	for path, secret := range of.secrets.values {
		view, ownPath := withinSource(keys, path)
		if lender, _ := withinSource(of.written.Written, path); strings.HasPrefix(ownPath, "source.poll.") && polledHost(view) != polledHost(lender) ||

			modelDestination(keys, path) != modelDestination(of.written.Written, path) {
			continue // They are for another host.
		}
		if holder, key := holderOf(keys, path); holder != nil && holder[key] == nil && holder[key+"_file"] == nil {
			holder[key] = secret
		}
	}
	return l.version(keys, spec)
}

// version reads the keys of a spec, with whatever secrets they have been lent.
func (l loader) version(keys map[string]any, spec json.RawMessage) (Pipeline, error) {
	text, err := yaml.Marshal(map[string]any{"pipelines": []any{keys}})
	if err != nil {
		return Pipeline{}, err
	}
	var file Config
	written, err := strictyaml.Decode(text, &file, l.expand)
	if err == nil {
		err = l.settlePipeline(&file.Pipelines[0], written.Field("pipelines").Item(0))
	}
	if fault, ok := errors.AsType[*strictyaml.Error](err); ok {
		err = &cdc.Problem{Cause: fault.Cause, Remedy: fault.Remedy, Permanent: true}
	}
	if err != nil {
		return Pipeline{}, err
	}
	file.Pipelines[0].spec = spec
	return file.Pipelines[0], nil
}

// fileID tells a configuration file from others by its machine and path, and gives neither away.
func (c *Config) fileID() string {
	host, _ := os.Hostname() // Without one, the path has to do.
	return versionOf([]byte(host + ":" + filepath.Join(c.loader.folder, filepath.Base(c.loader.path))))
}

func versionOf(spec json.RawMessage) string {
	digest := sha256.Sum256(spec)
	return hex.EncodeToString(digest[:6])
}
