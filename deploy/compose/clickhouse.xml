<!-- For a ClickHouse server that holds footfall's figures. -->
<clickhouse>
  <!-- These would keep queries, and with them users' values and erased visitors' keys. -->
  <logger replace="replace">
    <level>fatal</level>
    <console>1</console>
  </logger>
  <query_log remove="remove"/>
  <query_thread_log remove="remove"/>
  <query_views_log remove="remove"/>
  <query_metric_log remove="remove"/>
  <processors_profile_log remove="remove"/>
  <opentelemetry_span_log remove="remove"/>
  <text_log remove="remove"/>
  <trace_log remove="remove"/>
  <error_log remove="remove"/>
  <part_log remove="remove"/>

  <!-- A rebuild drops the old generation, however large. -->
  <max_table_size_to_drop>0</max_table_size_to_drop>
  <max_partition_size_to_drop>0</max_partition_size_to_drop>

  <!-- Most visitors that the rollup looks up are new, and a Bloom filter says so without a read. -->
  <rocksdb>
    <column_family_options><compression>kLZ4Compression</compression></column_family_options>
    <block_based_table_options>
      <filter_policy>bloomfilter:10</filter_policy>
      <partition_filters>true</partition_filters>
      <index_type>kTwoLevelIndexSearch</index_type>
    </block_based_table_options>
  </rocksdb>
</clickhouse>
