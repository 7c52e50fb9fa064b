package mysql

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/follow"
	"github.com/weir/weir/cdc/mysql/internal/merge"
)

// Known is what a bookmark says of one table.
type Known struct {
	// Schema is nil unless the table has been delivered.
	Schema *cdc.Schema
	// Parents are the tables whose cascades reach it directly.
	Parents []cdc.TableName
}

// Tables returns the tables of one of the source's bookmarks, under the names that it delivers.
func Tables(from cdc.Bookmark) (map[cdc.TableName]Known, error) {
	parts, err := partsOf(from)
	if err != nil {
		return nil, err
	}
	tables := map[cdc.TableName]Known{}
	for server, bookmark := range parts {
		own := Config{server: server}
		err := follow.Tables(bookmark, func(name cdc.TableName, schema *cdc.Schema, parents []cdc.TableName) {
			for i, parent := range parents {
				parents[i] = own.qualify(parent)
			}
			tables[own.qualify(name)] = Known{schema, parents}
		})
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// Declared returns the columns of a bookmark's tables as the servers declare them, under the names that the source delivers.
func Declared(from cdc.Bookmark) (map[cdc.TableName][]cdc.Declared, error) {
	parts, err := partsOf(from)
	tables := map[cdc.TableName][]cdc.Declared{}
	for server, bookmark := range parts {
		own, err := follow.Declared(bookmark)
		if err != nil {
			return nil, err
		}
		for name, columns := range own {
			tables[Config{server: server}.qualify(name)] = columns
		}
	}
	return tables, err
}

func partsOf(from cdc.Bookmark) (map[string]cdc.Bookmark, error) {
	if len(from.Position.Parts) > 0 {
		return merge.Split(from)
	}
	return map[string]cdc.Bookmark{"": from}, nil
}
