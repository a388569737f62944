<?xml version="1.0" encoding="UTF-8"?>
<!-- Compiles PictureClassifier.kt and runs it under Robolectric, without the Android SDK. An app does not need it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>edgecnn.examples</groupId>
  <artifactId>android</artifactId>
  <version>1</version>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <kotlin.version>2.4.21</kotlin.version>
    <kotlin.compiler.jvmTarget>17</kotlin.compiler.jvmTarget>
    <kotlin.compiler.daemon>false</kotlin.compiler.daemon>
    <!-- The build of Android 15 that this Robolectric asks for. -->
    <android15>15-robolectric-14663667-2-i7</android15>
    <python>python3</python>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.jetbrains.kotlin</groupId>
      <artifactId>kotlin-stdlib</artifactId>
      <version>${kotlin.version}</version>
    </dependency>
    <!-- Android 9 is API level 28, so a call to a newer Android API does not compile. -->
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all</artifactId>
      <version>9-robolectric-4913185-2</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.tensorflow</groupId>
      <artifactId>tensorflow-lite</artifactId>
      <version>2.16.1</version>
      <type>aar</type>
      <exclusions>
        <!-- It is asked for as a jar, which does not exist. -->
        <exclusion>
          <groupId>org.tensorflow</groupId>
          <artifactId>tensorflow-lite-api</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.tensorflow</groupId>
      <artifactId>tensorflow-lite-api</artifactId>
      <version>2.16.1</version>
      <type>aar</type>
    </dependency>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>robolectric</artifactId>
      <version>4.18.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all-instrumented</artifactId>
      <version>${android15}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- Maven cannot read an .aar, so the classes in each go among the project's own. -->
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <version>3.1.0</version>
        <executions>
          <execution>
            <phase>generate-sources</phase>
            <goals><goal>run</goal></goals>
            <configuration>
              <target>
                <unzip src="${org.tensorflow:tensorflow-lite:aar}" dest="target/aars/lite"/>
                <unzip src="${org.tensorflow:tensorflow-lite-api:aar}" dest="target/aars/api"/>
                <unzip src="${androidx.test:monitor:aar}" dest="target/aars/monitor"/>
                <unzip src="${androidx.test.espresso:espresso-idling-resource:aar}" dest="target/aars/idling"/>
                <unzip dest="target/classes"><fileset dir="target/aars" includes="*/classes.jar"/></unzip>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <groupId>org.jetbrains.kotlin</groupId>
        <artifactId>kotlin-maven-plugin</artifactId>
        <version>${kotlin.version}</version>
        <executions>
          <execution>
            <id>app</id>
            <goals><goal>compile</goal></goals>
            <configuration><sourceDirs><dir>PictureClassifier.kt</dir></sourceDirs></configuration>
          </execution>
          <execution>
            <id>test</id>
            <goals><goal>test-compile</goal></goals>
            <configuration><sourceDirs><dir>test</dir></sourceDirs></configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <argLine>--add-opens java.base/java.io=ALL-UNNAMED --add-opens java.base/jdk.internal.access=ALL-UNNAMED</argLine>
          <systemPropertyVariables>
            <python>${python}</python>
            <!-- Or Robolectric would download Android itself, past Maven's settings. -->
            <robolectric.offline>true</robolectric.offline>
            <robolectric.dependency.dir>${settings.localRepository}/org/robolectric/android-all-instrumented/${android15}</robolectric.dependency.dir>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
