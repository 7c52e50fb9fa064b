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
	parts := map[string]cdc.Bookmark{"": from}
	if len(from.Position.Parts) > 0 {
		var err error
		if parts, err = merge.Split(from); err != nil {
			return nil, err
		}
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
