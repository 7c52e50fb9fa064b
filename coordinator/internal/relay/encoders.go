package relay

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/lake"
)

// encoders are those under one state of the source, which consecutive checkpoints nearly always share.
type encoders struct {
	sourceState lake.File
	declared    map[cdc.TableName][]cdc.Declared
	tables      map[cdc.TableName]tableEncoder
}

type tableEncoder struct {
	schema  *cdc.Schema
	encoder *output.Encoder
}

func (s *session) encoderFor(table cdc.TableName, of entry) (*output.Encoder, error) {
	if s.version.Declared == nil || !s.config.UsesDeclared() {
		of.sourceState = lake.File{}
	}
	if s.encoders.tables == nil || s.encoders.sourceState != of.sourceState {
		fresh := encoders{sourceState: of.sourceState, tables: map[cdc.TableName]tableEncoder{}}
		if of.sourceState != (lake.File{}) {
			state, err := s.relay.Lake.Get(of.sourceState)
			if err == nil {
				fresh.declared, err = s.version.Declared(cdc.Bookmark{Position: of.at.Position, State: state})
			}
			if err != nil {
				return nil, err
			}
		}
		s.encoders = fresh
	}
	if s.encoders.tables[table].schema != of.schema {
		s.encoders.tables[table] = tableEncoder{of.schema, s.config.Encoder(table, of.schema, s.encoders.declared[table])}
	}
	return s.encoders.tables[table].encoder, nil
}
