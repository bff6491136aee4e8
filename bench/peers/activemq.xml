<?xml version="1.0" encoding="UTF-8"?>
<beans
    xmlns="http://www.springframework.org/schema/beans"
    xmlns:amq="http://activemq.apache.org/schema/core"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="
      http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd
      http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd">
  <!-- In memory, with everything that it can do without turned off. Port 0 takes any free one. -->
  <amq:broker brokerName="peer" persistent="false" advisorySupport="false" useJmx="false" schedulerSupport="false">
    <amq:transportConnectors>
      <amq:transportConnector uri="stomp://127.0.0.1:0?transport.tcpNoDelay=true"/>
    </amq:transportConnectors>
  </amq:broker>
</beans>
