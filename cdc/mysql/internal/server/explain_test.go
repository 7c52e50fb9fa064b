package server

import (
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
)

func TestEachRefusalOfAnUnknownUserIsLasting(t *testing.T) {
	for _, code := range []uint16{mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_PLUGIN_IS_NOT_LOADED} {
		var problem *cdc.Problem
		require.ErrorAs(t, (&Conn{Address: Address{User: "nobody"}}).explain(&mysql.MyError{Code: code}), &problem)
		require.True(t, problem.Permanent, code)
		require.Contains(t, problem.Error(), "nobody")
	}
}
