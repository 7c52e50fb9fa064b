"""Answers the requests of engines_protocol.py with Spark and Iceberg Java, in one JVM on loopback."""

import functools
import os
import pathlib
import zlib

from engines_protocol import Request, Result, is_rest, select, serve
from pyspark.sql import SparkSession  # type: ignore[import-not-found]


def start() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraClassPath": f"{os.environ['WEIR_SPARK_JARS']}/*",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.session.timeZone": "UTC",
        # The tables are small, so compiling and spreading the work would be most of it.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "1",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def attach(spark: SparkSession, request: Request) -> str:
    """Returns the name of the request's catalog."""
    catalog = request["catalog"]
    if is_rest(request):
        name, settings = f"rest{zlib.crc32(catalog.encode())}", {"type": "rest", "uri": catalog}
    else:
        # A JDBC catalog sees only the tables of its own name, so a JVM has room for one lake.
        warehouse = str(pathlib.Path(catalog).parent)
        name, settings = "weir", {"type": "jdbc", "uri": f"jdbc:sqlite:{catalog}", "warehouse": warehouse}
    spark.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
    for key, value in (settings | {"cache-enabled": "false"}).items():
        spark.conf.set(f"spark.sql.catalog.{name}.{key}", value)
    return name


def answer(spark: SparkSession, request: Request) -> Result:
    table = f"{attach(spark, request)}.`{request['namespace']}`.`{request['table']}`"
    frame = spark.sql(request["sql"] or select(request, table))
    return frame.columns, frame.collect()


if __name__ == "__main__":
    with start() as session:
        serve(functools.partial(answer, session))
