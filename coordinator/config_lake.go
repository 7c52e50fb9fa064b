package coordinator

import (
	"errors"
	"strings"

	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/lake"
)

func (l loader) settleLake(config *lake.Config, written strictyaml.Value) (err error) {
	if err := validateLake(config, written); err != nil {
		return err
	}
	if config.Local() {
		if config.Warehouse, err = absolutePath(l.folder, config.Warehouse); err != nil {
			return refuse(written.Field("warehouse"), err)
		}
	} else {
		config.Warehouse = strings.TrimSuffix(config.Warehouse, "/")
	}
	if config.Catalog.URL != "" && config.Catalog.Embedded() {
		if config.Catalog.URL, err = absolutePath(l.folder, config.Catalog.URL); err != nil {
			return refuse(written.Field("catalog").Field("url"), err)
		}
	}
	return validateLake(config, written) // The folders above the warehouse count too.
}

func validateLake(config *lake.Config, written strictyaml.Value) error {
	err := config.Validate()
	if err == nil {
		return nil
	}
	setting, _ := errors.AsType[lake.SettingError](err)
	for key := range strings.SplitSeq(string(setting), ".") {
		written = written.Field(key)
	}
	return refuse(written, err)
}
