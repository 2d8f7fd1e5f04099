{% import "screen.css" as css %}
<View className="screen check">
  <Style>
    {{ css.shared() }}
    .check { display: grid; grid-template-columns: minmax(0, 1fr) 380px; gap: 20px; }
    .check .picture img { display: block; width: 100%; height: calc(100vh - 200px); object-fit: contain; background: #8882; }
    .check .date .lsf-htx-richtext { font-size: 26px; font-weight: 600; line-height: 1.25; }
    .check .years .lsf-htx-richtext { font-size: 17px; font-weight: 600; line-height: 1.35; }
    .check .about .lsf-htx-richtext { font-size: 14px; line-height: 1.4; overflow-wrap: anywhere; }
    .check .verdict { margin: 10px 0; }
    .check .verdict label { font-size: 16px; }
    .check .lsf-hint { margin-left: 8px; font-size: 15px; font-weight: 700; top: 0; text-transform: uppercase; color: inherit; }
    {% set looking = ".check:has(.zoom input[name=enlarge]:checked)" %}
    {{ looking }} .picture img { {{ css.enlarged() }} }
    {{ css.closing(looking) }}
    .check .typing .prompt { display: none; }
    .check:has(input[name=correct]:checked):has(.typing input:placeholder-shown:not(:focus)) .prompt { display: block; }
    {{ css.tab_to_box("correct") }}
    @media (max-width: 700px) {
      .check { grid-template-columns: minmax(0, 1fr); }
      .check .picture img { height: 40vh; }
    }
  </Style>
  <View className="picture"><HyperText name="picture" value="$picture" inline="true" selectionEnabled="false"/></View>
  <View>
    <View className="date"><Text name="date" value="$date"/></View>
    <View className="years"><Text name="years" value="$years"/></View>
    <View className="about">
      <Text name="title" value="$title"/>
      <HyperText name="link" value="$link" inline="true" clickableLinks="true"/>
    </View>
    <View className="note"><Text name="note" value="$note"/></View>
    <View className="verdict">
      {# Dates have none of the keys that reject, so one that is typed before Tab rejects nothing. #}
      <Choices name="verdict" toName="date" choice="single-radio" required="true"
               requiredMessage="Press K to keep it, D to correct its date, V, W or X to reject it, or F to report it.">
        <Choice value="keep" html="Keep it" hotkey="k"/>
        <Choice value="correct" html="Correct its date" hotkey="d"/>
        <Choice value="shows_its_date" html="Reject: its date is visible" hotkey="v"/>
        <Choice value="wrong_date" html="Reject: the date is wrong or unsure" hotkey="w"/>
        <Choice value="unclear_picture" html="Reject: unclear, or not the thing dated" hotkey="x"/>
        <Choice value="unfit" html="Report: unsafe, private or unfit" hotkey="f"/>
      </Choices>
    </View>
    <View className="typing">
      <View className="prompt"><Header value="Press Tab, and type the date" size="4"/></View>
      <TextArea name="corrected" toName="date" rows="1" maxSubmissions="1" editable="true"
                placeholder="D, Tab, a date such as 1930s, Enter"/>
    </View>
    <View className="zoom">
      <Choices name="zoom" toName="date" choice="single">
        <Choice value="enlarge" html="Enlarge the picture" hotkey="z"/>
        <Choice value="close" html="Esc or a click closes this" hotkey="escape"/>
      </Choices>
    </View>
  </View>
</View>
