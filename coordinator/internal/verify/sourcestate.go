package verify

import (
	"encoding/json"

	"github.com/weir/weir/cdc"
)

// sourceState is the part of the MySQL source's state that a survey reads.
type sourceState struct {
	Format int                           `json:"format"`
	Tables map[cdc.TableName]sourceTable `json:"tables"`
}

type sourceTable struct {
	Schema *cdc.Schema `json:"schema"`
	// Silent says that only its cascades are followed.
	Silent     bool `json:"silent"`
	Definition struct {
		ForeignKeys []struct {
			Parent   cdc.TableName `json:"parent"`
			OnDelete string        `json:"on_delete"`
			OnUpdate string        `json:"on_update"`
		} `json:"foreign_keys"`
	} `json:"definition"`
}

// sourceTables returns the tables of a source's state, named as it delivers them.
func sourceTables(state []byte) (map[cdc.TableName]sourceTable, error) {
	var several struct {
		Format  int                        `json:"merge_format"`
		Servers map[string]json.RawMessage `json:"parts"`
	}
	if json.Unmarshal(state, &several) != nil || several.Format != 1 {
		several.Servers = map[string]json.RawMessage{"": state}
	}
	tables := map[cdc.TableName]sourceTable{}
	for server, content := range several.Servers {
		var own sourceState
		if err := json.Unmarshal(content, &own); err != nil || own.Format != 1 {
			return nil, &cdc.Problem{Cause: "the source's state has a format that cannot be verified from", Remedy: "use the release of Weir that runs the pipeline", Permanent: true, Err: err}
		}
		qualify := func(name cdc.TableName) cdc.TableName {
			if server != "" {
				name.Namespace = server + "_" + name.Namespace
			}
			return name
		}
		for name, table := range own.Tables {
			for i, key := range table.Definition.ForeignKeys {
				table.Definition.ForeignKeys[i].Parent = qualify(key.Parent)
			}
			tables[qualify(name)] = table
		}
	}
	return tables, nil
}
