package verify

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

const recordFormat = 1

// record is a table's last verification, in weir/pipelines/<pipeline>/verified.
type record struct {
	Format int           `json:"format"`
	Table  cdc.TableName `json:"table"`
	Summary
}

func recordFolder(pipeline string) string {
	return path.Join(lineage.Namespace, "pipelines", pipeline, "verified")
}

// Save replaces a table's last result. It stores no row value.
func Save(in *lake.Lake, result Result) error {
	content, err := json.Marshal(record{recordFormat, result.Table, result.Summary})
	if err != nil {
		return err
	}
	// A table's name may be no file's.
	digest := sha256.Sum256([]byte(result.Table.String()))
	return in.Post(path.Join(recordFolder(result.Pipeline), fmt.Sprintf("%x.json", digest[:16])), content)
}

// Load returns each table's last result. One that cannot be understood, as of a
// later release, counts as none: the table is due, and its next result replaces it.
func Load(in *lake.Lake, pipeline string) (map[cdc.TableName]Summary, error) {
	paths, err := in.List(recordFolder(pipeline))
	if err != nil {
		return nil, err
	}
	last := map[cdc.TableName]Summary{}
	for _, file := range paths {
		content, err := in.Read(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var r record
		if path.Ext(file) == ".json" && json.Unmarshal(content, &r) == nil && r.Format == recordFormat {
			last[r.Table] = r.Summary
		}
	}
	return last, nil
}
