package worker

import "github.com/weir/weir/cdc"

var _ cdc.Defaults = (*sink)(nil)

func (s *sink) TakesDefaults(table cdc.TableName) bool {
	return s.worker.settingsOf(table).Layout.TakesDefaults()
}
